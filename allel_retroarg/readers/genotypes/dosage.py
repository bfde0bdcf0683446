"""Imputed data: dosages from DS or GP, the calls that they imply, and where a file gives their quality."""

import numpy as np

from allel_retroarg.model.genotypes import MISSING, Calls, alt_copies, pairs
from allel_retroarg.readers.genotypes.store import copies_to_calls

DOSAGE_FIELDS = ("DS", "GP")
QUALITY_KEYS = ("R2", "DR2", "INFO", "INFO_SCORE", "RSQ")  # of Minimac, Beagle, IMPUTE and GLIMPSE, STITCH, MaCH
TYPED = ("TYPED", "TYPED_ONLY", "GENOTYPED", "GENOTYPED_ONLY")  # flags, in INFO or in FILTER
_ROUNDING = 0.05


def field_dosage(field: str, values: np.ndarray, haploid: np.ndarray) -> np.ndarray | None:
    """ALT copies from 0 to 2, from the `values` (..., numbers) of DS or GP at two-allele markers.

    None if they are no dosages or probabilities: older callers write GP on the Phred scale.
    """
    if field == "DS":
        dosage = np.where(values[..., 0] < 0, np.nan, values[..., 0])
        # Most programs give a haploid 0 to 1, and some 0 to 2.
        dosage = np.where(
            haploid & ~(haploid & (dosage > 1 + _ROUNDING)).any(axis=-1, keepdims=True), 2 * dosage, dosage
        )
        return None if (dosage > 2 + _ROUNDING).any() else np.minimum(dosage, 2)
    if values.shape[-1] not in (2, 3) or (values > 1 + _ROUNDING).any():
        return None
    ref, middle, last = values[..., 0], values[..., 1], values[..., -1]
    single = np.isnan(last) | (values.shape[-1] == 2)
    total = ref + middle + np.where(single, 0, last)
    return (middle + np.where(single, middle, 2 * last)) / np.where(total > 0.5, total, np.nan)


def with_dosage(calls: Calls, dosage: np.ndarray) -> Calls:
    """Calls and dosages that fill each other's gaps. Dosages that only repeat the calls are left out.

    Imputation programs leave an uncertain call missing, which is no failure of the marker.
    """
    cells, phased = pairs(calls.alleles), calls.phased
    if (gaps := (cells == MISSING) & (dosage == dosage)).any():
        cells[gaps] = pairs(copies_to_calls(np.rint(dosage[gaps])[None]).alleles)[0]
        phased = None if phased is None else phased & ~gaps
    called = alt_copies(calls.alleles)
    if not (np.abs(dosage - called) > 1e-4).any():
        return Calls(calls.alleles, phased)
    return Calls(calls.alleles, phased, np.where(np.isnan(dosage), called, dosage).astype(np.float32, copy=False))
