"""False positives on real genotypes when cases and controls were typed apart, with no genome around them.

    python -m tests.verification.verify_artefacts [--studies 200] [NAME ...]

Each study is 1 Mb of the Omni array's sites in 503 Europeans, unphased, with a random trait. In the `typed` studies a
marker is the mutation, and must not be taken for a failed assay.
"""

import argparse
import logging

import allel
import numpy as np

import allel_retroarg as ra
from tests.support import KG

ARTEFACTS = ("none", "case_errors", "control_errors", "two_arrays", "bad_marker", "bad_both_ways")
TRUE = ("typed", "typed_rare", "typed_recessive")
HIGHEST_RATE, LEAST_KEPT = 0.08, 0.97


def array_genotypes():
    callset = allel.read_vcf(str(KG / "eur503.chr20_1-4Mb.vcf.gz"), fields=["POS", "GT"])
    g, pos = np.sort(callset["calldata/GT"], axis=2), callset["variants/POS"]
    typed = np.isin(pos, np.loadtxt(KG / "omni_array_positions.txt")) & (g.max(axis=(1, 2)) == 1)
    typed &= (g.min(axis=(1, 2)) == 0) & (np.diff(pos, prepend=0) > 0)
    human = np.loadtxt(KG / "chr20.b37.gmap.gz", skiprows=1)
    return g[typed], pos[typed], np.interp(pos[typed], human[:, 0], human[:, 2])


def draw(name, seed, g, pos, cm):
    """The genotypes, bp, cM and status, and the bp of the marker that is spoilt or causal."""
    rng = np.random.default_rng([seed, (ARTEFACTS + TRUE).index(name)])
    start = rng.integers(1_000_000, 3_000_000)
    rows = (pos >= start) & (pos < start + 1_000_000)
    g, pos, cm, y = g[rows].copy(), pos[rows], cm[rows], rng.random(g.shape[1]) < rng.choice([0.3, 0.5])
    copies = g.sum(axis=2)
    low, high = {"typed_rare": (0.02, 0.05), "typed_recessive": (0.2, 0.3)}.get(name, (0.2, 0.8))
    marker = rng.choice(np.flatnonzero((copies.mean(axis=1) > 2 * low) & (copies.mean(axis=1) < 2 * high)))
    if name in ("case_errors", "control_errors"):
        g ^= (rng.random(g.shape) < 0.007) & (y == (name == "case_errors"))[:, None]
    elif name == "two_arrays":
        g[np.ix_(rng.random(len(g)) < 0.3, y)] = -1
    elif name in ("bad_marker", "bad_both_ways"):
        wrong = (copies[marker] == 1) & y & (rng.random(len(y)) < 0.6)
        g[marker, wrong] = rng.integers(1 + (name == "bad_both_ways"), size=(wrong.sum(), 1))
    elif name in TRUE:
        risks = {"typed": (0.2, 0.45, 0.7), "typed_rare": (0.2, 0.85, 0.85), "typed_recessive": (0.005, 0.005, 1)}
        y = rng.random(len(y)) < np.array(risks[name])[copies[marker]]
    return np.sort(g, axis=2), pos, cm, y, pos[marker]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=ARTEFACTS + TRUE)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=2001)
    arguments = parser.parse_args()
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    source, missed = array_genotypes(), []
    for name in arguments.names:
        rows = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.studies):
            g, pos, cm, y, marker = draw(name, seed, *source)
            result = ra.scan(g, pos, y, cm=cm, permutations=199, seed=seed, fine_map=False, threads=1)
            single, failed = result.single_marker, result.settings["failed_assays"]
            rows.append(
                [result.p_value <= 0.05, single["p_adjusted"].min() <= 0.05, marker in single["pos"], len(failed)]
            )
        scan, single, kept, failed = np.mean(rows, axis=0)
        print(
            f"{name:16} scan {scan:.3f}  single marker {single:.3f}  marker kept {kept:.3f}  failed {failed:.2f}",
            flush=True,
        )
        if kept < LEAST_KEPT if name in TRUE else scan > HIGHEST_RATE:
            missed.append(name)
    raise SystemExit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
