"""What whole commands cost, on one thread: `python -m tests.verification.verify_cost [estimate] [dosages]`.

`estimate` compares the figures of `retroarg check` with real scans, and prints the terms of readers/cost.py that fit
this machine best. `dosages` scans an imputed file, and files of ten times its markers and its samples.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.optimize import nnls

from allel_retroarg.readers import cost
from tests.readers.naive import Toy, bgzf, vcf_text, write

SIZES = [(2000, 500), (24_000, 1000), (60_000, 200), (4000, 8000), (1000, 20_000), (100, 50_000)]
_RUN = "import sys; from allel_retroarg.cli.main import run; sys.exit(run(sys.argv[1:]))"


def mosaics(markers, people, seed=0):
    """Chromosomes that copy 200 founders in stretches of about 50 markers, with a random trait."""
    rng = np.random.default_rng(seed)
    founders = rng.random((markers, 200)) < rng.uniform(0.05, 0.5, (markers, 1))
    copied, calls = rng.integers(200, size=2 * people), np.empty((markers, 2 * people), np.int8)
    for k in range(markers):
        copied[rng.integers(2 * people, size=people // 25)] = rng.integers(200, size=people // 25)
        calls[k] = founders[k, copied]
    chrom, pos = [str(1 + k // 6000) for k in range(markers)], [5000 * (1 + k % 6000) for k in range(markers)]
    return Toy(chrom, pos, [f"s{k}" for k in range(people)], calls.reshape(markers, -1, 2), rng.permutation(people) % 2)


def scan(path, *options):
    """CPU seconds and peak bytes."""
    command = [sys.executable, "-c", _RUN, "scan", path, *options, "--threads", "1", "--seed", "1", "--cm-per-mb", "1"]
    process = subprocess.Popen([*command, "-q", "--out", path.with_suffix("")], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The scan of {path.name} failed.")
    return usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss


def written(function, *arguments):
    """In a process of its own, since a child's peak memory starts at its parent's."""
    if not (child := os.fork()):
        function(*arguments)
        os._exit(0)
    os.waitpid(child, 0)
    return arguments[-1]


def estimate(folder):
    measured, good = [], True
    for k, size in enumerate([SIZES[0], *SIZES]):  # the first compiles
        seconds, memory = scan(written(lambda *a: mosaics(*a[:2]).bed(a[2]), *size, folder / f"x{k}.bed"))
        if k:
            measured.append((seconds, memory))
            said = cost.estimate_cost(*size)
            ratios = said["seconds"] / seconds, said["bytes"] / memory
            good &= all(1 / 1.5 <= ratio <= 1.5 for ratio in ratios)
            took = f"{size[0]:>7,} markers x {size[1]:>6,} samples: {seconds:5.1f} s, {memory / 1e9:.2f} GB"
            print(f"{took}; the estimates are {ratios[0]:.2f} and {ratios[1]:.2f} times those", flush=True)
    terms = np.array([cost.terms(*size) for size in SIZES])
    for name, values in zip(("SECONDS", "BYTES"), np.transpose(measured), strict=True):
        print(name, "=", tuple(float(f"{x:.2g}") for x in nnls(terms / values[:, None], np.ones(len(values)))[0]))
    return good


def write_dosages(markers, people, path):
    data, rng = mosaics(markers, people), np.random.default_rng(0)
    cells = np.array([[f"{a}|{b}:{abs(a + b - k / 100):.2f}" for k in range(10)] for a in (0, 1) for b in (0, 1)])
    with path.open("wb") as file:
        meta = '##FORMAT=<ID=DS,Number=A,Type=Float,Description="">\n'
        file.write(bgzf(vcf_text(data.samples, [], meta).encode())[:-28])
        for chrom, pos, calls in zip(data.chrom, data.pos, data.calls, strict=True):
            row = "\t".join(cells[calls @ [2, 1], rng.integers(10, size=people)].tolist())
            file.write(bgzf(f"{chrom}\t{pos}\t.\tA\tC\t.\t.\t.\tGT:DS\t{row}\n".encode(), 65280)[:-28])
        file.write(bgzf(b""))
    write(path.with_name("y.tsv"), data.sheet_text())


def dosages(folder):
    found = []
    for k, size in enumerate([(500, 500), (6000, 500), (60_000, 500), (6000, 5000)]):  # the first compiles
        found.append(scan(written(write_dosages, *size, folder / f"d{k}.vcf.gz"), "--pheno", folder / "y.tsv"))
        if k:
            print(f"{size[0]:>7,} dosages x {size[1]:>6,} samples: {found[k][0]:5.1f} s, {found[k][1] / 1e9:.2f} GB")
    return max(found[2][0], found[3][0]) <= 12 * found[1][0] and found[2][1] <= 1.5 * found[1][1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        checks = [{"estimate": estimate, "dosages": dosages}[each] for each in sys.argv[1:] or ("estimate", "dosages")]
        raise SystemExit(not all([check(Path(name)) for check in checks]))
