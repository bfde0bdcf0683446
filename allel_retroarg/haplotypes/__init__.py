"""Choose sites, phase and match: one route for the scan, fine mapping and replication."""
