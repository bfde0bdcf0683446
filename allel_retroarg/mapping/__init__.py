"""The scan: methods, relabellings, chunks and peaks."""
