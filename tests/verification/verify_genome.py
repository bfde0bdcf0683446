"""Slow checks of whole scans. Each prints its figures, and the script fails if one is out of tolerance.

    python -m tests.verification.verify_genome [identical] [sex] [intervals]

identical  every way of running the command writes the same tables, byte for byte
sex        false positives on X when sex is tied to status
intervals  coverage of the intervals that are read from the curve
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import allel_retroarg as ra
from tests.benchmarks import power
from tests.benchmarks.bench_genome import RETROARG, write_genome
from tests.engine.studies import make_study

TABLES = ("scan.tsv", "peaks.tsv", "carriers.tsv", "founders.tsv", "single_marker.tsv", "maxima.tsv")


def identical():
    from distributed import Client, LocalCluster

    with tempfile.TemporaryDirectory() as folder:
        genome = write_genome(f"{folder}/genome", 400, 16_000, contigs=4)

        def start(name, *options):
            shared = ["--seed", "1", "--refine", "5000", "--quiet", "--no-figures", "--out", f"{folder}/{name}"]
            return subprocess.Popen([*RETROARG, "scan", f"{genome}.bed", *shared, *options])

        def when_a_chunk_is_saved(name, process):
            while not list(Path(f"{folder}/{name}.checkpoint").glob("*/*.npz")):
                assert process.poll() is None
                time.sleep(0.01)

        start("one thread", "--threads", "1").wait()
        start("two threads", "--threads", "2").wait()
        for contig in "3142":
            start(contig, "--region", contig).wait()
        parts = [f"{folder}/{contig}" for contig in "3142"]
        subprocess.run([*RETROARG, "merge", *parts, "--quiet", "--no-figures", "--out", f"{folder}/merged"], check=True)

        for name, how in (("killed", signal.SIGKILL), ("interrupted", signal.SIGINT)):
            process = start(name)
            when_a_chunk_is_saved(name, process)
            time.sleep(random.uniform(0, 0.4))
            process.send_signal(how)
            sent = time.perf_counter()
            assert process.wait() != 0
            saved = len(list(Path(f"{folder}/{name}.checkpoint").glob("*/*.npz")))
            print(f"{name}: stopped in {time.perf_counter() - sent:.2f} s, with {saved} chunks saved")
            start(name).wait()

        local = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(**local) as cluster, Client(cluster) as client:
            start("Dask", "--scheduler", cluster.scheduler_address).wait()
            victim = min(client.run(os.getpid).values())
            process = start("lost worker", "--scheduler", cluster.scheduler_address)
            when_a_chunk_is_saved("lost worker", process)
            os.kill(victim, signal.SIGKILL)
            process.wait()

        def tables(name):
            return [Path(f"{folder}/{name}.{ending}").read_bytes() for ending in TABLES]

        names = ("two threads", "merged", "killed", "interrupted", "Dask", "lost worker")
        same = {name: tables(name) == tables("one thread") for name in names}
        print(f"identical to one thread: {same}")
        return all(same.values()) and not list(Path(folder).glob("*.checkpoint"))


def sex(studies=400):
    """Four in five cases are male, and one in five controls; no variant has an effect."""
    passed = True
    for method in ("founder", "clod"):
        p = []
        for seed in range(studies):
            study = make_study(seed, people=200, contigs=("X",))
            study.g[:, (np.arange(200) % 5 == 0) != study.y, 1] = -2
            p.append(study.scan(method, seed=seed, permutations=199, fine_map=False).p_value)
        rate = np.mean(np.array(p) <= 0.05)
        print(f"{method}: {rate:.1%} of {studies} studies reach p <= 0.05 on X")
        passed &= 0.03 <= rate <= 0.07
    return passed


def intervals(seeds=range(101, 141)):
    passed = True
    for name, options in (("clod", {"method": "clod"}), ("founder without fine mapping", {"fine_map": False})):
        covered, widths = [], []
        for scenario in ("low", "common", "strong"):
            for seed in seeds:
                pairs, pos, cm, y, causal = power.draw_study(seed, power.SCENARIOS[scenario])
                peaks = ra.scan(np.sort(pairs), pos, y, cm=cm, permutations=0, **options).peaks
                covered.append(peaks["ci_start"][0] <= causal <= peaks["ci_end"][0])
                widths.append(peaks["ci_end"][0] - peaks["ci_start"][0])
        print(
            f"{name}: coverage {np.mean(covered):.2f} of {len(covered)}, median {np.median(widths) / 1e3:.0f} kb wide"
        )
        passed &= np.mean(covered) >= 0.9
    return passed


if __name__ == "__main__":
    checks = {check.__name__: check for check in (identical, sex, intervals)}
    failed = [name for name in sys.argv[1:] or checks if not checks[name]()]
    sys.exit(f"Out of tolerance: {', '.join(failed)}" if failed else 0)
