"""Numba kernels: arrays in, arrays out; no validation, I/O or Polars."""
