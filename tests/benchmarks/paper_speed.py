"""The five workloads of the paper's Table 1: `allel_retroarg.scan` beside plain NumPy, one thread.

The baseline is only the dense part of the job, written the obvious way: draw the permutations,
one float32 matrix product per position, and its reduction. It leaves out the HMM.
A ratio above 1 means that the whole of `scan` is faster than that part alone.
"""

import time
from collections.abc import Callable
from functools import partial

import allel
import numpy as np
from threadpoolctl import threadpool_limits

import allel_retroarg

PEOPLE = 400
# method, markers, positions, permutations, seconds in the paper (Matlab, 2007)
WORKLOADS = [
    ("lod", 5, 20, 100_000, 150),
    ("lod", 10, 5, 10_000, 1000),
    ("plod", 5, 20, 100_000, 61_000),
    ("plod", 10, 5, 10_000, 1600),
    ("plod", 25, 5, 10_000, 1800),
]
STATUS = np.arange(PEOPLE) < PEOPLE // 2


def baseline(method: str, markers: int, positions: int, permutations: int) -> None:
    rng = np.random.default_rng(0)
    labels = rng.permuted(np.tile(STATUS.astype(np.float32), (permutations, 1)), axis=1).T
    weights = rng.random((2**markers if method == "lod" else PEOPLE, PEOPLE), np.float32) / 10
    for _ in range(positions):
        product = weights @ labels
        if method == "lod":
            product -= product.max(axis=0)
            np.log(np.exp(product, out=product).sum(axis=0))
        else:
            np.einsum("ij,ij->j", product, labels)


def product(method: str, markers: int, positions: int, permutations: int) -> None:
    calls = np.sort(np.random.default_rng(1).integers(0, 2, (markers, PEOPLE, 2), np.int8), axis=2)
    pos = np.linspace(1, 1_000_001, markers).astype(np.int64)
    model = allel_retroarg.Model(
        disease_frequency=0.1, penetrance=(0.001, 0.002, 0.004), generations=150, mutation_probability=0.001
    )
    allel_retroarg.scan(
        allel.GenotypeArray(calls),
        pos,
        STATUS,
        cm=pos / 1e6,
        method=method,
        model=model,
        window=markers,
        at=np.linspace(30_000, 970_000, positions).astype(np.int64),
        allele_frequency=np.full(markers, 0.5),
        permutations=permutations,
        seed=1,
        threads=1,
    )


def seconds(job: Callable[[], None]) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def measure() -> list[float]:
    """Print one line a workload and return the ratios baseline / scan, best of three each."""
    ratios = []
    for *workload, paper in WORKLOADS:
        with threadpool_limits(1):
            runs = [[seconds(partial(job, *workload)) for job in (product, baseline)] for _ in range(3)]
        ours, theirs = np.min(runs, axis=0)
        ratios.append(float(theirs / ours))
        print(f"{workload}: scan {ours:.3f} s, baseline {theirs:.3f} s, ratio {ratios[-1]:.2f}, paper {paper} s")
    return ratios


if __name__ == "__main__":
    measure()
