"""The error of `p_extrapolated`: python -m tests.verification.verify_tail

Each study is scanned with 200,000 relabellings. Every 1,000 of them then estimate the p-values of the scores that 200
and 20 of them all reach, which are 0.001 and 0.0001.
"""

import logging

import numpy as np

import allel_retroarg as ra
from allel_retroarg.null.significance import p_extrapolated
from tests.benchmarks import power
from tests.null.genomes import genome

COUNT, LEVELS = 200_000, np.array([1e-3, 1e-4])


def studies():
    for name in ("null", "recessive"):
        pairs, pos, cm, y, _ = power.draw_study(2001, power.SCENARIOS[name])
        yield f"{y.sum()} cases, {(~y).sum()} controls", (np.sort(pairs), pos, y), {"cm": cm}
    people = genome(2001, contigs=4, markers=80, cm=100)
    trait = people.heritable(np.random.default_rng(2001)) > 0.5
    yield "40 sibships", (people.g, people.pos, trait), {"chrom": people.chrom}


def main():
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    for name, arrays, options in studies():
        maxima = ra.scan(*arrays, **options, permutations=COUNT, seed=1, fine_map=False).maxima
        scores = np.quantile(maxima, 1 - LEVELS)
        ratios = np.array([p_extrapolated(scores, part) for part in maxima.reshape(-1, 1000)]) / LEVELS
        for level, (low, median, high) in zip(LEVELS, np.quantile(ratios, [0.05, 0.5, 0.95], axis=0).T, strict=True):
            print(
                f"{name}: at {level:g}, estimate / truth is {median:.2f}; 90% are {low:.2f} to {high:.2f}", flush=True
            )
            if not 1 / 3 < median < 3:
                raise SystemExit("The tail is off by more than a factor of 3.")


if __name__ == "__main__":
    main()
