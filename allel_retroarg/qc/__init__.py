"""Quality control of markers and samples, the same for files and arrays."""
