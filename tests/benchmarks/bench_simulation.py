"""Times of the simulator beside msprime, and of the paper's figure 7.

    python -m tests.benchmarks.bench_simulation

Times are CPU seconds, the best of a few runs; those marked "wall" use all cores, or a new process.
"""

import math
import subprocess
import sys
import tempfile
import time
from functools import partial

import msprime
import numpy as np

from allel_retroarg import Model
from allel_retroarg.simulation import History, Markers, likelihood, power, simulate
from allel_retroarg.simulation.paper import FIGURES

MODEL = Model.multiplicative(prevalence=0.01, relative_risk=3, disease_frequency=0.05)


def seconds(job, runs=5, clock=time.process_time):
    times = []
    while len(times) < runs and sum(times) < 1.5:
        began = clock()
        job()
        times.append(clock() - began)
    return min(times)


def neutral_pair(people, length, growth):
    """The same neutral job, to a tree sequence, by us and by msprime."""
    today = 10_000 * math.exp(300 * growth)
    history = History(population_size=today, growth_rate=growth, ancestral_size=10_000, founder_generation=math.inf)
    demography = msprime.Demography()
    demography.add_population(initial_size=today, growth_rate=growth)
    demography.add_population_parameters_change(300, initial_size=10_000, growth_rate=0)
    design = {"people": people, "markers": Markers([1, length]), "locus": None, "history": history, "seed": 1}
    options = {"demography": demography, "sequence_length": length, "recombination_rate": 1e-8, "random_seed": 1}
    return lambda: simulate(MODEL, **design).to_tskit(), partial(msprime.sim_ancestry, people, **options)


def measure():
    simulate(MODEL, cases=5, controls=5, seed=1).to_tskit()
    for people, markers in ((1000, 200), (10_000, 1000), (100_000, 1000), (10_000, 10_000)):
        for name in ("simplified", "full"):
            design = {"cases": people // 2, "controls": people // 2, "markers": markers, "seed": 1}
            job = partial(simulate, MODEL, **design, simplified=name == "simplified")
            yield f"simulate, {name} model: {people:,} people, {markers:,} markers", seconds(job), None, None

    for people, length, growth in ((10, 10**5, 0), (1000, 10**6, 0), (1000, 10**7, 0), (10_000, 5 * 10**6, 0.015)):
        ours, theirs = neutral_pair(people, length, growth)
        name = f"neutral ancestry: {people:,} people, {length / 1e6:g} Mb, {'growth' if growth else 'constant size'}"
        yield name, seconds(ours), "msprime", seconds(theirs)

    g = np.random.default_rng(1).integers(0, 2, (5, 4, 2))
    job = partial(likelihood, g, Markers.even(5), [1, 1, 0, 0], model=MODEL, locus=0.36, seed=1, threads=1)
    yield "Monte Carlo likelihood: 4 people, 5 markers, 100,000 draws", seconds(job, 2), None, None

    FIGURES[7].power(1, seed=1)
    took = seconds(partial(FIGURES[7].power, 100, seed=1), 1, time.perf_counter)
    yield "the paper's figure 7: 100 studies, 10,000 permutations (wall)", took, "the paper's table 1", 260_000.0
    power(MODEL, cases=20, replicates=1, seed=1)
    took = seconds(partial(power, MODEL, cases=500, replicates=20, seed=1), 1, time.perf_counter)
    yield "power of the default methods: 20 studies of 1,000 people, 200 markers (wall)", took, None, None

    with tempfile.TemporaryDirectory() as folder:
        for cases, markers in ((500, 200), (5000, 1000)):
            command = [sys.executable, "-c", "from allel_retroarg.cli.main import main; main()", "simulate", "--quiet"]
            command += ["--cases", str(cases), "--markers", str(markers), "--seed", "1", "--out", f"{folder}/study"]
            took = seconds(partial(subprocess.run, command, check=True), 3, time.perf_counter)
            yield f"retroarg simulate: {2 * cases:,} people, {markers:,} markers (wall)", took, None, None


if __name__ == "__main__":
    for name, ours, peer, theirs in measure():
        print(f"{name}: {ours:.3f} s" + (f"; {peer} {theirs:.3f} s" if peer else ""), flush=True)
