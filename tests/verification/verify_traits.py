"""What irrelevant covariates cost, and the power on a quantitative trait, for a rare untyped mutation.

    python -m tests.verification.verify_traits --method founder --replicates 50

The binary studies are the scenario `rare` of tests/benchmarks/power.py. The quantitative ones draw 1,000 people at
random from the same populations, with an additive effect that gives the variant itself the same z-score.
"""

import argparse
import sys
import time

import numpy as np

import allel_retroarg as ra
from tests.benchmarks import power


def quantitative_study(seed):
    source, rng = power.population(seed), np.random.default_rng([seed, 3])
    pairs = source["haplotypes"][:, rng.choice(source["haplotypes"].shape[1], (1000, 2), replace=False)]
    copies, rows = pairs[power.MARKERS].sum(axis=1), slice(power.MARKERS)
    y = power.SCENARIOS["rare"].z * copies / (copies.std() * np.sqrt(1000)) + rng.normal(size=1000)
    return pairs[rows], source["pos"][rows], source["cm"][rows], y


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--method", default="founder")
    parser.add_argument("--replicates", type=int, default=50)
    parser.add_argument("--first-seed", type=int, default=2001)
    arguments = parser.parse_args()

    def run(seed, pairs, pos, cm, y, covariates=None):
        began = time.process_time()
        options = {"method": arguments.method, "permutations": power.PERMUTATIONS, "threads": 1, "fine_map": False}
        result = ra.scan(np.sort(pairs, axis=2), pos, y, cm=cm, covariates=covariates, seed=seed, **options)
        single = result.single_marker["p_adjusted"].min()
        return result.p_value <= power.ALPHA, single <= power.ALPHA, time.process_time() - began

    rows = []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.replicates):
        binary = power.draw_study(seed, power.SCENARIOS["rare"])[:4]
        noise = np.random.default_rng([seed, 4]).normal(size=(len(binary[3]), 5))
        rows.append([run(seed, *binary), run(seed, *binary, noise), run(seed, *quantitative_study(seed))])
    (found, single, _), seconds = np.mean(rows, axis=0).T, np.median(rows, axis=0)[:, 2]
    for k, name in enumerate(("binary", "with five irrelevant covariates", "quantitative")):
        print(f"{name}: power {found[k]:.2f}, single marker {single[k]:.2f}, {seconds[k]:.2f} s a study")
    good = found[1] >= found[0] - 0.05 and seconds[1] <= 3 * seconds[0]
    return int(not good or (arguments.method == "founder" and found[2] < 2 * single[2]))


if __name__ == "__main__":
    sys.exit(main())
