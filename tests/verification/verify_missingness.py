"""False positives of the founder scan when calls fail more in the cases, or the controls, from arrays and from files.

    python -m tests.verification.verify_missingness --replicates 30

The studies are the null ones of tests/benchmarks/power.py: 500 cases and 500 controls at 400 unphased SNPs. The
patterns are those of tests.founder.studies.failed_calls. A pattern fails if a test of level 0.05 would give so many
false positives less than once in 500 runs, or if any LOD passes 4.
"""

import argparse
import logging
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from bed_reader import to_bed
from scipy.stats import binom

import allel_retroarg as ra
from tests.benchmarks import power
from tests.founder.studies import MISSING, failed_calls

PATTERNS = (
    *("none", "cases 5%", "cases 15%", "controls 15%", "markers", "heterozygotes", "people"),
    *("block", "short block", "block in a few"),
)


def through_files(g, pos, cm, y, **options):
    names = [f"p{v}" for v in range(len(y))]
    markers = {"chromosome": ["1"] * len(pos), "bp_position": pos, "cm_position": cm}
    markers |= {"allele_1": ["G"] * len(pos), "allele_2": ["A"] * len(pos)}
    with tempfile.TemporaryDirectory() as name:
        path = Path(name) / "study.bed"
        to_bed(path, np.where(g[..., 0] < 0, np.nan, g.sum(axis=2)).T, {"iid": names, **markers})
        return ra.scan(ra.read_study(path, pl.DataFrame({"sample": names, "status": y.astype(int)})), **options)


def replicate(pattern, seed):
    """From arrays and from files: the scan's p-value, its top LOD, and the single-marker test's p-value."""
    pairs, pos, cm, y, _ = power.draw_study(seed, power.SCENARIOS["null"])
    g, y = np.sort(pairs, axis=2).astype(np.int8), y.astype(bool)
    g[failed_calls(pattern, np.random.default_rng(seed), g, y)] = MISSING
    options = {"permutations": 119, "seed": seed, "threads": 1, "fine_map": False}
    results = ra.scan(g, pos, y, cm=cm, **options), through_files(g, pos, cm, y, **options)
    return [(r.p_value, r.table["lod"].max(), r.single_marker["p_adjusted"].min()) for r in results]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--patterns", nargs="+", choices=PATTERNS, default=PATTERNS)
    parser.add_argument("--replicates", type=int, default=30)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    failed = False
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.replicates)
    for pattern in arguments.patterns:
        figures = np.array([replicate(pattern, seed) for seed in seeds])
        for route, (p, top, single) in zip(("arrays", "files"), figures.transpose(1, 2, 0), strict=True):
            false = int((p <= 0.05).sum())
            passed = binom.sf(false - 1, len(p), 0.05) >= 0.002 and top.max() <= 4
            failed |= not passed
            print(
                f"{pattern}, {route}: {false} of {len(p)} significant (single marker {(single <= 0.05).sum()}), "
                f"median p {np.median(p):.2f}, top LOD {top.max():.1f}{'' if passed else '  FAILED'}",
                flush=True,
            )
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
