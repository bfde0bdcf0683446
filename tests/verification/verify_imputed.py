"""The scan on imputed data: `python -m tests.verification.verify_imputed [--studies 100] [--seed 1]`.

Of 503 Europeans, 200 are a reference panel. Beagle imputes the other 303 from their unphased calls at the Omni array's
sites in 3 Mb. A trait follows one untyped variant, which the panel has or lacks, or none. Needs beagle and plink2.
"""

import argparse
import gzip
import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import allel_retroarg as ra
from allel_retroarg.model.phenotype import make_phenotype
from tests.readers.naive import tool, write
from tests.support import KG

PANEL, ALPHA, Z = 200, 0.05, 4.5
MAP = KG / "chr20.b37.gmap.gz"


def impute(folder, rng):
    """The study's IDs, and their true copies of the untyped variants that the panel has, and that it lacks."""
    with gzip.open(KG / "eur503.chr20_1-4Mb.vcf.gz", "rt") as file:
        header, *rows = [line.rstrip().split("\t") for line in file if not line.startswith("##")]
    rows = list({row[1]: row for row in rows if "," not in row[4]}.values())
    omni = set((KG / "omni_array_positions.txt").read_text().split())
    typed, lacking = np.array([row[1] in omni for row in rows]), rng.random(len(rows)) < 0.1
    panel, study = np.split(9 + rng.permutation(503), [PANEL])
    for name, columns, chosen, mark in (("panel", panel, typed | ~lacking, "|"), ("typed", study, typed, "/")):
        kept = [header, *(row for row, wanted in zip(rows, chosen, strict=True) if wanted)]
        lines = ["\t".join([*row[:9], *(row[k].replace("/", "|").replace("|", mark) for k in columns)]) for row in kept]
        meta = '##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
        write(folder / f"{name}.vcf", meta + "\n".join(lines) + "\n")
    write(folder / "map", "".join(f"20 . {cm} {int(bp)}\n" for bp, _, cm in np.loadtxt(MAP, skiprows=1)))
    files = {"ref": "panel.vcf", "gt": "typed.vcf", "map": "map", "out": "imputed"}
    tool("beagle", *(f"{key}={folder / name}" for key, name in files.items()), "nthreads=1", "seed=1")
    copies = np.array([[row[k].count("1") for k in study] for row in rows])
    usable = ~typed & (copies.mean(axis=1) > 0.04) & (copies.mean(axis=1) < 0.4)
    return [header[k] for k in study], copies[usable & ~lacking], copies[usable & lacking]


def trait(copies, rng):
    """Half are cases, by a liability that gives the variant itself a z-score of about Z."""
    liability = rng.normal(size=len(copies))
    if copies.any():
        liability += 1.4 * Z * (copies - copies.mean()) / copies.std() / np.sqrt(len(copies))
    return liability > np.median(liability)


def against_plink(folder, ids, y):
    """The largest differences from n r², the trend test's χ², with r from plink2's regression on the dosages."""
    sheet = write(folder / "y", "#IID\ty\n" + "".join(f"{a}\t{b + 0.5}\n" for a, b in zip(ids, y, strict=True)))
    flags = ["--glm", "allow-no-covars", "--pheno", sheet, "--memory", 1000, "--threads", 1, "--out", folder / "p"]
    tool("plink2", "--vcf", folder / "imputed.vcf.gz", "dosage=DS", *flags)
    theirs = pl.read_csv(folder / "p.y.glm.linear", separator="\t", null_values="NA", infer_schema_length=None)
    t2, n = pl.col("T_STAT") ** 2, len(y)
    theirs = theirs.select(pos="POS", theirs=n * t2 / (t2 + n - 2)).drop_nulls()
    study = ra.read_study(folder / "imputed.vcf.gz", {"id": ids, "y": y}, map=MAP, kinship=False)
    both = ra.scan(study, permutations=0, fine_map=False, threads=1).single_marker.join(theirs, on="pos")
    gap = (both["chi2"] - both["theirs"]).abs()
    print(f"χ² of {both.height:,} markers, up to {both['chi2'].max():.1f}: within {gap.max():.3f} of plink2's")
    return both.height > 1000 and (gap <= 0.05 + 0.01 * both["theirs"]).all()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if absent := [name for name in ("beagle", "plink2") if not shutil.which(name)]:
        raise SystemExit(f"This check needs {' and '.join(absent)}.")
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    rng = np.random.default_rng(given.seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ids, in_panel, not_in_panel = impute(folder, rng)
        sheet = {"id": ids, "y": trait(in_panel[0], rng)}
        good = against_plink(folder, ids, sheet["y"])
        studies = [ra.read_study(folder / each, sheet, map=MAP) for each in ("typed.vcf", "imputed.vcf.gz")]
    print(f"{studies[0].markers.height:,} typed and {studies[1].markers.height:,} imputed markers are kept")
    for label, variants in (("in the panel", in_panel), ("not in it", not_in_panel), ("null", 0 * in_panel[:1])):
        found = []
        for seed in range(given.studies * (2 if label == "null" else 1)):
            phenotype = make_phenotype(trait(rng.choice(variants), rng))
            options = {"permutations": 199, "seed": seed, "fine_map": False, "threads": 1}
            found.append([ra.scan(replace(one, phenotype=phenotype), **options).p_value <= ALPHA for one in studies])
        typed, imputed = np.mean(found, axis=0)
        print(f"{label:12} p <= {ALPHA} in {typed:.3f} typed and {imputed:.3f} imputed, of {len(found)}", flush=True)
        good &= imputed <= ALPHA + 2 * np.sqrt(ALPHA / len(found)) if label == "null" else imputed >= typed
    raise SystemExit(not good)


if __name__ == "__main__":
    main()
