"""Results to tables, tracks, figures and the report."""
