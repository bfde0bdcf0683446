"""Do strata and covariates hold the false-positive rate when no variant affects the trait?

    python -m tests.verification.verify_adjustment --method founder --studies 400

Each study has 600 people from two populations (Fst 0.1) and 50 markers in LD, scored at every fifth. The ancestry
covariates are five principal components of 300 other markers. A rate passes if it is within 3.3 standard errors of 5%,
so that a correct method seldom fails any row by chance; the unadjusted rows must be far above it.
"""

import argparse
import sys

import numpy as np

import allel_retroarg as ra

PEOPLE, MARKERS, UNLINKED, ANCESTORS, FST = 600, 50, 300, 30, 0.1
PERMUTATIONS, ALPHA = 199, 0.05
POS = 1 + 10_000 * np.arange(MARKERS)


def frequencies(rng, markers):
    """(2, markers): allele frequencies in two populations, by the model of Balding and Nichols."""
    p = rng.uniform(0.1, 0.9, markers)
    return rng.beta(p * (1 / FST - 1), (1 - p) * (1 / FST - 1), (2, markers))


def chromosomes(rng, ancestry):
    """Mosaics of each population's ancestral haplotypes: (markers, people, 2)."""
    pool = rng.random((ANCESTORS, 2, MARKERS)) < frequencies(rng, MARKERS)
    origin = (rng.random((PEOPLE, 2)) < ancestry[:, None]).astype(int)
    piece = np.cumsum(rng.random((MARKERS, PEOPLE, 2)) < 0.08, axis=0).clip(max=MARKERS - 1)
    ancestor = np.take_along_axis(rng.integers(ANCESTORS, size=piece.shape), piece, axis=0)
    return pool[ancestor, origin, np.arange(MARKERS)[:, None, None]].astype(np.int8)


def components(rng, ancestry):
    counts = rng.binomial(2, np.c_[1 - ancestry, ancestry] @ frequencies(rng, UNLINKED)).astype(float)
    counts = (counts - counts.mean(axis=0)) / (counts.std(axis=0) + 1e-9)
    axes = rng.normal(size=(UNLINKED, 5))
    for _ in range(6):
        axes = np.linalg.qr(counts.T @ (counts @ axes))[0]
    return counts @ axes


def study(rng, scenario):
    """The genotypes, the trait and the options of the scan."""
    ancestry = rng.beta(1, 1, PEOPLE) if "admixed" in scenario else (rng.random(PEOPLE) < 0.5).astype(float)
    if "X" in scenario or "missing" in scenario:
        ancestry[:] = 0
    haplotypes, options = chromosomes(rng, ancestry), {}
    g = np.sort(haplotypes, axis=2)
    y = rng.random(PEOPLE) < 0.3 + 0.4 * ancestry
    if "skewed" in scenario:
        y = np.exp(0.8 * ancestry + (1 + 0.3 * ancestry) * rng.normal(size=PEOPLE))
    if "X" in scenario:
        male = rng.random(PEOPLE) < np.where(y, 0.8, 0.3)
        g[:, male, 0] = haplotypes[:, male, 0]
        g[:, male, 1] = -2
        options["chrom"] = "X"
    if "missing" in scenario:
        g[rng.random((MARKERS, PEOPLE)) < np.where(y, 0.04, 0.005)] = -1
    if "strata" in scenario:
        options["strata"] = ancestry
    if "covariates" in scenario:
        options["covariates"] = components(rng, ancestry)
    if "pairs" in scenario:
        ancestry = np.repeat(rng.random(PEOPLE // 2) < 0.5, 2).astype(float)
        g = np.sort(chromosomes(rng, ancestry), axis=2)
        y, options = np.arange(PEOPLE) % 2, {"strata": np.arange(PEOPLE) // 2}
    return g, y, options


SCENARIOS = [
    "unadjusted",
    "strata",
    "covariates",
    "admixed-covariates",
    "skewed-unadjusted",
    "skewed-strata",
    "skewed-covariates",
    "X",
    "pairs",
    "missing",
]


def rates(scenario, method, studies, first_seed):
    """The shares of studies in which the scan, and the single-marker test, reach ALPHA."""
    found = []
    for seed in range(first_seed, first_seed + studies):
        g, y, options = study(np.random.default_rng([seed, SCENARIOS.index(scenario)]), scenario)
        options |= {"permutations": PERMUTATIONS, "seed": seed, "threads": 1, "fine_map": False}
        result = ra.scan(g, POS, y, method=method, at=POS[2::5], **options)
        found.append((result.p_value, result.single_marker["p_adjusted"].min()))
    return np.mean(np.array(found) <= ALPHA, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--method", nargs="+", default=["clod", "founder"])
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=1)
    arguments = parser.parse_args()
    failed = False
    for method in arguments.method:
        for scenario in arguments.scenarios:
            confounded = "unadjusted" in scenario
            studies = min(arguments.studies, 40) if confounded else arguments.studies
            found = rates(scenario, method, studies, arguments.first_seed)
            margin = 3.3 * np.sqrt(ALPHA * (1 - ALPHA) / studies)
            good = (found > 0.3).all() if confounded else (abs(found - ALPHA) <= margin).all()
            failed |= not good
            figures = f"{method} {found[0]:.3f}, single marker {found[1]:.3f}"
            print(f"{scenario:20} {studies} studies: {figures} {'ok' if good else 'FAILED'}", flush=True)
    return failed


if __name__ == "__main__":
    sys.exit(int(main()))
