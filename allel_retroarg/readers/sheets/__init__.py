"""Phenotype and covariate sheets."""
