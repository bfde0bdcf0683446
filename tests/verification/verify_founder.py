"""The founder scan's false positives, and its power on real genotypes. tests/benchmarks/power.py has the rest.

python -m tests.verification.verify_founder null unbalanced real real-common --first-seed 5001
"""

import argparse
import sys
from dataclasses import replace

import numpy as np

from tests.verification import designs

POPULATIONS = 100  # null studies reuse them, with other people and labels


def null_study(first, k, cases):
    """The cases are listed first."""
    study = designs.scenario("null", first + k % POPULATIONS)
    study = study.people(np.random.default_rng([first, k]).permutation(1000))
    return replace(study, y=np.arange(1000) < cases)


def false_positives(first, replicates, cases):
    results = [null_study(first, k, cases).scan(first + k, 199, fine_map=False) for k in range(4 * replicates)]
    rate = np.mean([result.p_value <= 0.05 for result in results])
    highest = max(result.table["lod"].max() for result in results)
    mean = np.mean([(10 ** result.table["lod"]).mean() for result in results])
    print(
        f"{cases} cases of 1,000: {rate:.3f} of {len(results)} reach 0.05; top LOD {highest:.1f}, mean ratio {mean:.2f}"
    )
    return 0.03 <= rate <= 0.07


def real_power(first, replicates, **design):
    results = [designs.planted(seed, **design).scan(seed, fine_map=False) for seed in range(first, first + replicates)]
    ours = np.mean([result.p_value <= 0.005 for result in results])
    single = np.mean([result.single_marker["p_adjusted"].min() <= 0.005 for result in results])
    print(f"real genotypes, {design}: power {ours:.2f}, single marker {single:.2f}")
    return ours >= 2 * single


CHECKS = {
    "null": lambda *run: false_positives(*run, cases=500),
    "unbalanced": lambda *run: false_positives(*run, cases=150),
    "real": lambda *run: real_power(*run, risks=(0.2, 0.8)),
    "real-common": lambda *run: real_power(*run, risks=(0.2, 0.8), least_frequency=0.05),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--replicates", type=int, default=100, help="four times as many for the null checks")
    parser.add_argument("--first-seed", type=int, default=5001)
    arguments = parser.parse_args()
    return int(not all([CHECKS[name](arguments.first_seed, arguments.replicates) for name in arguments.checks]))


if __name__ == "__main__":
    sys.exit(main())
