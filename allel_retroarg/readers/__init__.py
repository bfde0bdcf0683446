"""Files to genotype blocks, phenotypes and maps; one module a format."""
