"""Small frozen, validated values: penetrance, genetic map, phenotype and study."""
