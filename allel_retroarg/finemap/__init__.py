"""From a peak to its signals, intervals, carriers and variants; replication and IBD similarity."""
