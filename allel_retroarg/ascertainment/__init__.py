"""Likelihoods for twins, sibs and other samples that were selected on the trait.

The methods are those of M. C. Neale, "Correction for Ascertainment" (Boulder workshop, 2004).
"""

from allel_retroarg.ascertainment.fit import Fit, NotIdentifiedError
from allel_retroarg.ascertainment.gaussian import rectangle_probability
from allel_retroarg.ascertainment.likelihood import Normal
from allel_retroarg.ascertainment.mixture import fit_mixture, mixture_test
from allel_retroarg.ascertainment.normal import fit_model, fit_normal
from allel_retroarg.ascertainment.pairs import fit_pairs
from allel_retroarg.ascertainment.screening import fit_screened
from allel_retroarg.ascertainment.selection import Selection, selection_probabilities
from allel_retroarg.ascertainment.tables import fit_twins

__all__ = [
    "Fit",
    "Normal",
    "NotIdentifiedError",
    "Selection",
    "fit_mixture",
    "fit_model",
    "fit_normal",
    "fit_pairs",
    "fit_screened",
    "fit_twins",
    "mixture_test",
    "rectangle_probability",
    "selection_probabilities",
]
