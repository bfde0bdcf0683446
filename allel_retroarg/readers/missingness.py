"""Whether calls fail more often in cases than in controls. This informs the audit, and no filter."""

from typing import Any

import numpy as np
import polars as pl

from allel_retroarg.errors import counted, listing

OVERALL_Z = 3.3  # p = 0.001
MARKER_CHI2 = 19.5  # p = 0.00001
POOR_CALL_RATE = 0.5


def describe_missingness(
    rates: np.ndarray, markers: pl.DataFrame, cases: np.ndarray | None, names: list[str], warnings: list[str]
) -> dict[str, Any]:
    """The audit's entry, from each person's share of missing calls and the kept markers' counts."""
    poor = [name for name, rate in zip(names, rates.tolist(), strict=True) if 1 - rate < POOR_CALL_RATE]
    entry: dict[str, Any] = {"rate": float(rates.mean()), "mostly_missing": poor}
    if poor:
        warnings.append(
            f"Most calls are missing for {counted(len(poor), 'person', 'people')} ({listing(poor)}). They are kept, so "
            "that every region has the same people; --min-sample-call-rate leaves them out."
        )
    if cases is None:
        return entry
    groups = rates[cases], rates[~cases]
    error = np.sqrt(rates.var() * sum(1 / len(group) for group in groups))
    missing, share = markers["missing_as_filed"].to_numpy().astype(np.float64), cases.mean()
    surplus = np.maximum(np.abs(markers["missing_cases"].to_numpy() - share * missing) - 0.5, 0)
    uneven = surplus**2 > MARKER_CHI2 * share * (1 - share) * missing * (1 - missing / len(cases))
    uneven &= missing * min(share, 1 - share) >= 5  # below which the approximation overstates
    entry |= {
        "rate_cases": float(groups[0].mean()),
        "rate_controls": float(groups[1].mean()),
        "differs": bool(abs(groups[0].mean() - groups[1].mean()) > OVERALL_Z * error),
        "markers_that_differ": int(uneven.sum()),
        "examples": [f"{chrom}:{pos}" for chrom, pos in markers.filter(uneven).select("chrom", "pos").head().rows()],
    }
    if entry["differs"] or uneven.sum() > 1e-4 * len(uneven):
        where = f", and most clearly at {listing(entry['examples'], 3)}" if uneven.any() else ""
        warnings.append(
            f"Calls are missing unevenly: {entry['rate_cases']:.2%} in cases and {entry['rate_controls']:.2%} in "
            f"controls{where}. Check that peaks survive a higher --min-call-rate."
        )
    return entry
