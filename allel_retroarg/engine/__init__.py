"""Plan a scan, run it, merge it and find its peaks, for any method."""
