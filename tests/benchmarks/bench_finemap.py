"""The CPU time of the fine pass for one peak, by the number of people."""

import time
from unittest import mock

import numpy as np

import allel_retroarg as ra
from allel_retroarg.finemap import stage
from tests.benchmarks import power


def seconds(people):
    """The least of three runs, on 400 SNPs. A large sample is phased again, and a small one has the scan's phase."""
    source, rng = power.population(2001), np.random.default_rng(1)
    pairs = source["haplotypes"][:, rng.permutation(2 * power.POPULATION)[: 2 * people].reshape(-1, 2)]
    y, typed = rng.random(people) < np.where(pairs[power.MARKERS + 1].any(axis=1), 0.9, 0.3), slice(power.MARKERS)
    with mock.patch.object(stage, "_examine", wraps=stage._examine) as spy:
        ra.scan(np.sort(pairs[typed]), source["pos"][typed], y, cm=source["cm"][typed], permutations=99, threads=1)
    times = []
    for _ in range(3):
        began = time.process_time()
        stage._examine(*spy.call_args.args)
        times.append(time.process_time() - began)
    return min(times)


def measure():
    for people in (1000, 8000):
        yield f"One peak in {people:,} people by 400 SNPs (CPU)", seconds(people), None, None
