"""Calls that fail more often in one group, as when cases and controls were typed on different arrays."""

import numpy as np
import polars as pl

from allel_retroarg.errors import counted, listing
from allel_retroarg.model.audit import CallsAudit
from allel_retroarg.model.call_rate import FORGIVEN_CALLS, MISSING_STEPS, contig_quantile
from allel_retroarg.qc.groups import Groups, g_test
from allel_retroarg.qc.markers import places

UNEVEN = "missing unevenly by trait"
OVERALL_Z = 3.3  # p = 0.001
CLEAR, SUSPECT = 19.5, 10.8  # χ² for p = 0.00001 and 0.001
POOR_CALL_RATE = 0.5


def _compare(markers: pl.DataFrame, trait: int, groups: Groups) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The missing calls (2, markers) of the two groups, their sizes (2, 1), and each marker's χ²."""
    missing = np.array([markers[f"missing_{2 * trait + k}"].to_numpy() for k in range(2)], np.int64)
    sizes = np.array([[groups.upper.sum()], [groups.lower.sum()]])
    chi2 = g_test(missing[0], sizes[0], missing[1], sizes[1])
    return missing, sizes, np.where(missing.sum(axis=0) > FORGIVEN_CALLS, chi2, 0)


def uneven(markers: pl.DataFrame, trait: int, groups: Groups) -> np.ndarray:
    """The markers whose failures follow a trait. Those that only a loosened call rate would keep need less evidence.

    Poorer DNA in one group costs it calls at every marker alike, which is no marker's fault. So a marker must also
    fail there three times as often as its contig's best tenth do, or for most of the group.
    """
    missing, sizes, chi2 = _compare(markers, trait, groups)
    differs = chi2 > np.where(missing.sum(axis=0) > MISSING_STEPS[0] * sizes.sum(), SUSPECT, CLEAR)
    if not differs.any():
        return differs
    usual = np.array([contig_quantile(counts, markers["contig"].to_numpy(), 0.1) for counts in missing])
    stands_out = missing > np.minimum(3 * usual, sizes / 2)
    return differs & stands_out[(missing / sizes).argmax(axis=0), np.arange(len(chi2))]


def describe_missingness(rates: np.ndarray, names: list[str], warnings: list[str]) -> CallsAudit:
    """The audit's entries, from each sample's share of missing calls."""
    poor = [names[k] for k in np.flatnonzero(1 - rates < POOR_CALL_RATE)]
    if poor:
        warnings.append(
            f"Most calls are missing for {counted(len(poor), 'sample')} ({listing(poor)}). They are kept; "
            "--min-sample-call-rate leaves them out."
        )
    return {"rate": float(rates.mean()), "mostly_missing": poor}


def compare_missingness(
    rates: np.ndarray, markers: pl.DataFrame, trait: int, groups: Groups, warnings: list[str]
) -> CallsAudit:
    """The audit's entries on cases and controls, overall and at the `markers` that are kept."""
    if groups.phenotype.kind != "binary":
        return {}
    cases, controls = rates[groups.upper], rates[groups.lower]
    error = np.sqrt(rates[groups.people].var() * (1 / len(cases) + 1 / len(controls)))
    differs = bool(abs(cases.mean() - controls.mean()) > OVERALL_Z * error)
    kept = _compare(markers, trait, groups)[2] > CLEAR
    examples = places(markers.filter(kept).head())
    if differs or kept.mean() > 1e-4:
        where = f", and most clearly at {listing(examples, 3)}" if examples else ""
        warnings.append(
            f"Calls are missing unevenly: {cases.mean():.2%} in cases and {controls.mean():.2%} in controls{where}. "
            "Check that peaks survive a higher --min-call-rate."
        )
    return {
        "rate_cases": float(cases.mean()),
        "rate_controls": float(controls.mean()),
        "differs": differs,
        "markers_that_differ": int(kept.sum()),
        "examples": examples,
    }
