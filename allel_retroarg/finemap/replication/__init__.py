"""One saved founder haplotype, scored in another cohort."""
