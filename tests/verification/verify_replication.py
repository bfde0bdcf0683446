"""Power, level, carriers and intervals of `replicate`, on second samples from the population of a first.

    python -m tests.verification.verify_replication --replicates 40

The studies are those of tests/benchmarks/power.py, unphased. A founder is saved if its scan reaches LOD 3. The peer is
the one-sided trend test of the first study's lead SNP, or of the best that the second study has.
"""

import argparse
import logging
import sys
from collections import defaultdict

import numpy as np

import allel_retroarg as ra
from tests.benchmarks import power

Z = 3.09  # one-sided p = 0.001
NULLS = 5  # unrelated phenotypes for each second study


def draw(scenario, seed, stream):
    """Unphased genotypes, status and true copies, with bp and cM."""
    source, rng = power.population(seed), np.random.default_rng([seed, stream])
    mutated = source["haplotypes"][power.MARKERS + list(power.FREQUENCIES).index(scenario.frequency)] == 1
    y = rng.permutation(np.arange(scenario.cases + scenario.controls) < scenario.cases)
    chance = np.where(y, power.case_frequency(mutated.mean(), scenario), mutated.mean())
    carries = (rng.random((len(y), 2)) < chance[:, None]) | (scenario.recessive & y & (rng.random(len(y)) < 0.9))[
        :, None
    ]
    chosen = np.empty(carries.shape, np.int64)
    for state in (True, False):
        chosen[carries == state] = rng.choice(np.flatnonzero(mutated == state), (carries == state).sum(), replace=False)
    haplotypes, pos, cm = (source[name][: power.MARKERS] for name in ("haplotypes", "pos", "cm"))
    return np.sort(haplotypes[:, chosen], axis=2), y, carries.sum(axis=1), pos, cm


def trend(g, y):
    dosage = g.sum(axis=2, dtype=float)
    return (dosage @ (y - y.mean())) / (dosage.std(axis=1) * y.std() * len(y) ** 0.5 + 1e-9)


def measures(name, seed):
    """Yield (design, measure, value) for one population."""
    (g1, y1, _, pos, cm), (g, y, copies, _, _) = (draw(power.SCENARIOS[name], seed, k) for k in (11, 12))
    rng, letters = np.random.default_rng([seed, 13]), np.tile(["A", "G"], (len(pos), 1))
    everything, share = np.ones(len(pos), bool), rng.random(len(pos))
    designs = {"same markers": (everything, everything)}
    if name == "low":
        designs |= {"a third of them": (everything, share < 1 / 3), "half in common": (share < 2 / 3, share > 1 / 3)}
    founder, scanned = None, None
    for design, (first, second) in designs.items():
        if first is not scanned:
            options = {"cm": cm[first], "alleles": letters[first], "permutations": 0, "threads": 1}
            founder, scanned = ra.Founder.from_result(ra.scan(g1[first], pos[first], y1, **options)), first
        if founder.lod < 3:
            continue

        def run(y, people=slice(None), founder=founder, rows=second):
            return ra.replicate(founder, g[rows][:, people], pos[rows], y, alleles=letters[rows], seed=seed)

        try:
            result = run(y)
        except ra.InputError:
            yield design, "refused", 1
            yield design, "power", 0
            continue
        row, called = result.summary.row(0, named=True), result.carriers["probability"].to_numpy() >= 0.5
        lead = np.abs(z1 := trend(g1, y1) * (first & second)).argmax()
        yield design, "power", result.p_value <= 0.001
        yield design, "lead SNP", trend(g, y)[lead] * np.sign(z1[lead]) >= Z
        yield design, "precision", (called & (copies > 0)).sum() / max(called.sum(), 1)
        yield design, "recall", called[copies > 0].mean()
        for group, who in (("cases", y), ("controls", ~y)):
            low, high = row[f"frequency_{group}_low"], row[f"frequency_{group}_high"]
            yield design, f"{group} covered", low <= copies[who].mean() / 2 <= high
        if design == "same markers":
            yield design, "false carriers", run(None, copies == 0).summary["carriers"].item() / (copies == 0).sum()
            for _ in range(NULLS):
                yield "null", "level", run(rng.permutation(y)).p_value <= 0.05


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", default=["rare", "low", "common", "strong", "recessive"])
    parser.add_argument("--replicates", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=101)
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    nulls, failed = [], False
    for name in arguments.scenarios:
        found = defaultdict(lambda: defaultdict(list))
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.replicates):
            for design, measure, value in measures(name, seed):
                found[design][measure].append(value)
        nulls += found.pop("null", {"level": []})["level"]
        for design, values in found.items():
            refused = len(values.pop("refused", ()))
            means = {measure: np.mean(numbers) for measure, numbers in values.items()}
            failed |= design == "same markers" and means["power"] < means["lead SNP"] - 0.15
            figures = ", ".join(f"{measure} {mean:.3f}" for measure, mean in means.items())
            print(f"{name}, {design} ({len(values['power'])} founders, {refused} refused): {figures}", flush=True)
    print(f"null: {np.mean(nulls):.3f} of {len(nulls)} tests have p <= 0.05")
    sys.exit(int(failed or np.mean(nulls) > 0.05 + 3 * (0.0475 / len(nulls)) ** 0.5))


if __name__ == "__main__":
    main()
