"""The blind copies under shuffled traits, the example's estimates under trivial changes, and albinism's mode.

python -m tests.verification.verify_steadiness blind example albino --replicates 200
"""

import argparse
import logging
import sys
from dataclasses import replace

import numpy as np
import polars as pl

import allel_retroarg as ra
from tests.support import ROOT, outside
from tests.verification.loci import DESIGNS


def example_arrays():
    data = ROOT / "data"
    study = ra.read_study(data / "example.vcf.gz", pheno=data / "example.pheno.tsv", map=data / "example.map.gz")
    calls = study.genotypes.read(0, len(study.markers)).alleles
    return calls, study.markers["pos"].to_numpy(), study.maps["20"], study.phenotype.values > 0


def blind(replicates):
    calls, pos, genetic_map, y = example_arrays()
    options, good = {"permutations": 199, "threads": 1}, True

    def simulated(seed):
        study = DESIGNS["small"](2001 + seed % 200)
        return replace(study, y=np.random.default_rng(seed).permutation(study.y)).scan(seed, **options)

    def real(seed):
        return ra.scan(calls, pos, np.random.default_rng(seed).permutation(y), cm=genetic_map, seed=seed, **options)

    for scan in (simulated, real):
        tables = (scan(seed).carriers.filter(peak=1) for seed in range(replicates))
        z = np.array(
            [table.select(pl.corr("copies_blind", "phenotype")).item() * len(table) ** 0.5 for table in tables]
        )
        print(
            f"blind, {scan.__name__}: mean z {z.mean():.2f}, sd {z.std():.2f}, beyond 1.96 {np.mean(abs(z) > 1.96):.3f}"
        )
        good &= abs(z.mean()) < 3 / len(z) ** 0.5 and abs(z.std() - 1) < 3 / (2 * len(z)) ** 0.5
    return good


def example(_):
    (calls, pos, genetic_map, y), rows = example_arrays(), []
    everyone, controls = np.arange(len(y)), np.flatnonzero(~y)
    changes = [(shift, 0, everyone) for shift in (0, 100, 5000, 19_000)] + [
        (0, cut, everyone) for cut in (50, 200, 400)
    ]
    for shift, cut, people in changes + [(0, 0, np.delete(everyone, k)) for k in controls[:5]]:
        cm = genetic_map.to_cm(pos[cut:] + shift)
        result = ra.scan(calls[cut:, people], pos[cut:], y[people], cm=cm, permutations=199, seed=1, threads=1)
        rows.append(result.peaks.select("odds_ratio", "age", "pos").row(0))
    low, high = np.min(rows, axis=0), np.max(rows, axis=0)
    print(
        "example: odds ratio {:.0f} to {:.0f}, age {:.0f} to {:.0f}, pos {:.0f} to {:.0f}".format(
            *np.c_[low, high].flat
        )
    )
    return high[0] < 3 * low[0] and high[1] < 1.5 * low[1]


def albino(_):
    folder = outside("mouse")
    study = ra.read_study(folder / "mouse.bed", pheno=next(folder.glob("*.tsv")), trait="albino", species="mouse")
    peak = ra.fine_map(study, "7").peaks.row(0, named=True)
    shown = ("pos", "ci_start", "ci_end", "mode", "mode_probability", "cases_with_2", "controls_with_2")
    print("albino:", ", ".join(f"{name} {peak[name]}" for name in shown))
    return peak["mode"] == "recessive" and peak["ci_start"] <= 87_493_411 and peak["ci_end"] >= 87_427_405


def main():
    checks = {check.__name__: check for check in (blind, example, albino)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checks", nargs="+", choices=checks)
    parser.add_argument("--replicates", type=int, default=200)
    arguments = parser.parse_args()
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    return int(not all([checks[name](arguments.replicates) for name in arguments.checks]))


if __name__ == "__main__":
    sys.exit(main())
