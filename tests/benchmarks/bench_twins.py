"""Twin and selected-sample fits beside OpenMx: python -m tests.benchmarks.bench_twins [--each]

Both sides are timed in CPU seconds from data in memory to estimates with standard errors, best of several runs.
Ours includes checking the data and building the model; OpenMx's is mxRun alone.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from allel_retroarg import ascertainment as asc
from tests.ascertainment.cases import CASES, REFERENCE, call, load

SCRIPT = Path(__file__).with_name("twins_openmx.R")


def best(run, repeats=7):
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return min(seconds)


def openmx(large):
    """{name: (seconds, value)}; empty without R, OpenMx and jsonlite."""
    probe = ["Rscript", "-e", "stopifnot(c('OpenMx', 'jsonlite') %in% .packages(TRUE))"]
    if not shutil.which("Rscript") or subprocess.run(probe, capture_output=True).returncode:
        return {}
    with tempfile.TemporaryDirectory() as folder:
        large.write_csv(path := Path(folder) / "large.csv")
        run = subprocess.run(["Rscript", SCRIPT, REFERENCE, "5", path], stdout=subprocess.PIPE, text=True, check=True)
    return {name: (float(seconds), float(value)) for name, seconds, value in map(str.split, run.stdout.splitlines())}


def measure(each=False):
    bmi, designs = load("australian_bmi.csv"), load("selection_probabilities.csv")
    large = bmi[np.random.default_rng(0).integers(len(bmi), size=20_000)]
    peer = openmx(large)

    def beside(label, name, seconds, value):
        if name not in peer:
            return label, seconds, None, None
        assert abs(value - peer[name][1]) < 1e-3, f"OpenMx fitted another model in {name}"
        return label, seconds, "OpenMx", peer[name][0]

    rows = []
    for name, case in CASES.items():
        run = call(case)
        rows.append(beside(name, name, best(lambda run=run: run().table), run().minus2lnl))
    if each:
        yield from rows
    yield (
        "twins: all 49 reference fits",
        sum(row[1] for row in rows),
        rows[0][2],
        sum(row[3] for row in rows) if peer else None,
    )
    if peer:
        name, *closest = max(rows, key=lambda row: row[1] / row[3])
        yield f"twins: the fit closest to OpenMx ({name})", *closest

    def select():
        return asc.selection_probabilities(designs["r"], designs["upper_tail"], designs["lower_tail"])

    seconds = best(lambda: [select() for _ in range(100)]) / 100
    yield beside("twins: 25 sib-pair designs", "selection", seconds, select()["edac"].sum())

    def ade(data):
        return asc.fit_pairs(data, "bmi", "ADE", covariates=["age"])

    yield beside("twins: ADE with age, 20,000 pairs", "large", best(lambda: ade(large).table), ade(large).minus2lnl)
    million = large[np.arange(1_000_000) % len(large)]
    yield "twins: ADE with age, 1,000,000 pairs", best(lambda: ade(million).table, 2), None, None
    fit = call(CASES["2_complete_ACE_fixed"])()
    yield "twins: profile intervals of A, C and E", best(lambda: fit.intervals(["A", "C", "E"]), 3), None, None


if __name__ == "__main__":
    for name, ours, other, theirs in measure("--each" in sys.argv):
        print(
            f"{name:58}{ours * 1e3:9.2f} ms"
            + (f"  {other}{theirs * 1e3:9.2f} ms  {ours / theirs:.3f}" if other else "")
        )
