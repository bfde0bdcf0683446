"""Genotypes from files and arrays: a module a format, behind one interface."""
