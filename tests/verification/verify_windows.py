"""The power of the window methods beside the single-marker test, and their scores under shuffled phenotypes.

    python -m tests.verification.verify_windows --replicates 50

The studies are those of tests/benchmarks/power.py: 500 cases and 500 controls at 400 unphased SNPs in 2 Mb of a
coalescent population. No method is given a model. clod must come within 0.1 of the single-marker test's power.
"""

import argparse
import sys

import numpy as np

import allel_retroarg as ra
from tests.benchmarks import power

METHODS = ("clod", "lod", "plod")


def replicate(scenario, seed, method):
    """The scan's p-value, the single-marker test's, and the median top score of a shuffled phenotype."""
    pairs, pos, cm, y, _ = power.draw_study(seed, power.SCENARIOS[scenario])
    result = ra.scan(np.sort(pairs, axis=2), pos, y, cm=cm, method=method, permutations=199, seed=seed, threads=1)
    return result.p_value, result.single_marker["p_adjusted"].min(), np.median(result.maxima)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", default=["rare", "low", "common"])
    parser.add_argument("--replicates", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=5001)
    arguments = parser.parse_args()
    failed = False
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.replicates)
    for scenario in arguments.scenarios:
        for method in METHODS:
            p, single, top = np.array([replicate(scenario, seed, method) for seed in seeds]).T
            found, peer = np.mean(p <= 0.05), np.mean(single <= 0.05)
            failed |= method == "clod" and found < peer - 0.1
            shuffled = f"top shuffled score {np.median(top):.3g} ({top.min():.3g} to {top.max():.3g})"
            print(
                f"{scenario:7} {method:5} power at 0.05 {found:.2f}, single marker {peer:.2f}; {shuffled}", flush=True
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
