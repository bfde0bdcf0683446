"""The founder scan: founders drawn from the sample's own haplotypes."""
