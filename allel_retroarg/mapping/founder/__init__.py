"""The founder scan: founders drawn from the sample's own haplotypes, and what follows from a peak."""
