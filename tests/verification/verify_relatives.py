"""False positives among relatives, for the traits, chromosomes and methods that confounded.py does not try.

    python -m tests.verification.verify_relatives [--studies 200] [NAME ...]

Each study has 60 sibships of four and 8 chromosomes of 90 cM, and families explain 60% of the liability. No marker
bears on the trait, and the whole genome is scanned. The rate with plain shuffles is from a tenth of the studies.
"""

import argparse
import logging
from dataclasses import replace

import numpy as np

from tests.null.genomes import genome

NAMES = (
    "quantitative",
    "ordinal",
    "covariates",
    "x",
    "inbred",
    "duplicates",
    "conditioned",
    "one_chromosome",
    "clod",
    "few",
)
HIGHEST_RATE = 0.08


def draw(name, seed):
    """A genome, its trait and the options of its scan."""
    rng = np.random.default_rng([seed, NAMES.index(name)])
    if name == "one_chromosome":  # two hidden populations of unrelated people
        people = genome(rng, families=240, siblings=1, contigs=1, markers=600, populations=2)
        return people, rng.random(240) < 0.25 + 0.5 * people.population, {}
    if name == "few":  # 24 samples, of whom three in each of three sibships are affected
        people = genome(rng, families=6, contigs=8, markers=100)
        return people, (people.family < 3) & (np.arange(24) % 4 > 0), {}
    people = genome(rng, families=60, contigs=8, markers=100)
    liability, options = people.heritable(rng), {}
    if name == "quantitative":
        return people, np.exp(liability), {}
    if name == "ordinal":
        return people, np.digitize(liability, [0, 0.7, 1.4]), {"kind": "ordinal"}
    if name == "covariates":
        age, site = rng.normal(size=240), rng.integers(3, size=60)[people.family]
        liability += 0.6 * age + 0.4 * (site - 1)
        options["covariates"] = {"age": age, "site": site.astype(str)}
    elif name == "x":  # males have one X, and are more often affected
        male, on_x = rng.random(240) < 0.5, people.chrom == "8"
        people.g[np.ix_(on_x, male, [1])] = -2
        people, liability = replace(people, chrom=np.where(on_x, "X", people.chrom)), liability + male - 0.5
        options["at"] = {"X": people.pos[on_x]}
    elif name == "inbred":
        people = replace(people, g=people.g[:, :, [0, 0]])
    elif name == "duplicates":  # every fourth sibling is a second sample of the first
        people.g[:, 3::4], liability[3::4] = people.g[:, ::4], liability[::4]
    elif name == "conditioned":
        options["condition"] = people.g[50].sum(axis=1)
        liability += 0.8 * (options["condition"] - options["condition"].mean())
    elif name == "clod":
        options |= {"method": "clod", "window": 3}
    return people, liability > 0.5, options


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=NAMES)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=2001)
    arguments = parser.parse_args()
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    missed = []
    for name in arguments.names:
        rows, plain = [], []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.studies):
            people, y, options = draw(name, seed)
            result = people.scan(y, seed=seed, permutations=99, **options)
            rows.append([result.p_value, result.single_marker["p_adjusted"].min()])
            if len(rows) % 10 == 1:
                plain.append(people.scan(y, seed=seed, permutations=99, kinship=False, **options).p_value)
        scan, single = np.mean(np.array(rows) <= 0.05, axis=0)
        print(
            f"{name:15} scan {scan:.3f}  single marker {single:.3f}  plain {np.mean(np.array(plain) <= 0.05):.2f}",
            flush=True,
        )
        missed += [name] if scan > HIGHEST_RATE else []
    raise SystemExit(f"Missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
