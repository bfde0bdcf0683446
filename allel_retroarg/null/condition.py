"""Condition a scan on known signals, by relabelling only among people with the same copies of them."""

import re
from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError
from allel_retroarg.model.study import Study
from allel_retroarg.null.protocol import Relabellings

# Likely copies are cut into bands: none, doubtful, one, doubtful and two.
_BANDS = (0.1, 0.5, 0.9, 1.5)


def conditioned(null: Relabellings, study: Study, condition: Any) -> tuple[Relabellings, list[str]]:
    """The relabellings within the groups of each condition, and a name for each.

    A condition is a marker's ID or "contig:position", a frame with the columns sample and copies, or an array of
    each person's copies. A list holds several.
    """
    if condition is None:
        return null, []
    several = isinstance(condition, list | tuple) and not any(isinstance(c, int | float | np.number) for c in condition)
    names = []
    for item in condition if several else [condition]:
        name, groups = _marker_groups(study, item) if isinstance(item, str) else _copy_groups(study, item)
        null = null.within(groups)
        names.append(name)
    return null, names


def _marker_groups(study: Study, name: str) -> tuple[str, np.ndarray]:
    """A group for each genotype of the marker, and one for missing calls."""
    markers = study.markers
    rows = (markers["id"] == name).arg_true()
    if rows.is_empty() and (place := re.fullmatch(r"(?:(.+):)?(\d[\d,]{0,19})", name)):
        here = markers["pos"] == min(int(place[2].replace(",", "")), 2**62)
        if place[1]:
            here &= markers["chrom"].str.replace("(?i)^chr", "") == re.sub("(?i)^chr", "", place[1])
        rows = here.arg_true()
    if rows.is_empty():
        raise InputError(
            f"There is no marker {name!r} to condition on. Give the ID or CONTIG:POSITION of a marker that is in the "
            "region scanned and passes the filters."
        )
    if len(rows) > 1:
        places = ", ".join(
            f"{m[0]}:{m[1]} ({m[2] or 'no ID'})" for m in markers[rows[:5], ["chrom", "pos", "id"]].rows()
        )
        raise InputError(
            f"{len(rows)} markers match the condition {name!r}: {places}. Name one by its own ID or place."
        )
    pair = np.sort(study.genotypes.read(rows[0], rows[0] + 1).alleles[0].astype(np.int64), axis=1)
    return name, pair[:, 0] * 256 + pair[:, 1]


def _copy_groups(study: Study, given: Any) -> tuple[str, np.ndarray]:
    name = "given copies"
    if isinstance(given, pl.DataFrame):
        if not {"sample", "copies"} <= set(given.columns) or given["sample"].is_duplicated().any():
            raise InputError(
                "A frame to condition on needs sample and copies, a row a sample, as from result.copies(1)."
            )
        name = given["signal"][0] if "signal" in given.columns and len(given) else name
        by_sample = dict(zip(given["sample"].cast(pl.String), given["copies"], strict=True))
        absent = [sample for sample in study.samples if sample not in by_sample]
        if absent:
            raise InputError(
                f"The copies of {name} are not known for {len(absent)} of the {len(study.samples)} samples, such as "
                f"{absent[0]!r}. Condition on a scan of the same samples."
            )
        given = [by_sample[sample] for sample in study.samples]
    try:
        copies = np.asarray(given, np.float64)
    except (TypeError, ValueError):
        copies = np.empty(0)
    if copies.shape != (len(study.samples),) or (copies > 2 + 1e-6).any():
        raise InputError(
            'A condition must be a marker\'s ID or "contig:position", result.copies(peak), or copies from 0 to 2 for '
            f"each of the {len(study.samples)} samples that are scanned."
        )
    return name, copy_bands(copies)


def copy_bands(copies: np.ndarray) -> np.ndarray:
    """Groups of people with like expected copies; -1 where these are not known."""
    return np.where(copies >= 0, np.digitize(copies, _BANDS), -1)
