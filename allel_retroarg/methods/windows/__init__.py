"""The methods that score a sliding window of markers: the paper's lod and plod, and the conditional clod."""

from allel_retroarg.methods.windows.build import WINDOW_METHODS, window_method

__all__ = ["WINDOW_METHODS", "window_method"]
