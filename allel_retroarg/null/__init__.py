"""What chance looks like: relabellings, covariates, kinship and p-values."""
