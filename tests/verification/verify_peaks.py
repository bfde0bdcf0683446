"""What the fine pass gets right: the place, the number of peaks, carriers, mode, frequencies, effect and age.

    python -m tests.verification.verify_peaks rare strong two_loci --replicates 100

The kinds of study are those of loci.py. Errors, widths and `locus_all` count every study, as the power benchmark does,
and so does `all_loci`; the other figures count those that reached p <= 0.05.
"""

import argparse
import logging
import sys

import numpy as np
import polars as pl

from tests.benchmarks.harder import SLACK
from tests.verification.loci import DESIGNS

LEAST = {"locus": 0.92, "frequency_cases": 0.92, "frequency_controls": 0.92, "effect": 0.92, "age": 0.9}
LEAST |= {"mode": 0.9, "one_peak": 0.95, "all_loci": 0.85}


def several(name, study, peaks):
    """Whether each locus has a significant peak of its own. A gene is one locus."""
    loci = np.median(study.locus, keepdims=True) if name == "gene" else study.locus
    start, end = peaks.select("ci_start", "ci_end").to_numpy().T
    holds = (start - SLACK <= loci[:, None]) & (loci[:, None] <= end + SLACK)
    own = holds.any(axis=1).all() and holds.any(axis=0).sum() >= len(loci)
    return {"gene_found" if name == "gene" else "all_loci": own, "several_peaks": len(peaks) > 1}


def examine(name, study, result):
    significant, peak = result.peaks.filter(pl.col("p_adjusted") <= 0.05), result.peaks.row(0, named=True)
    if np.ndim(study.locus):
        return several(name, study, significant)
    row = {
        "significant": len(significant) > 0,
        "error_kb": abs(peak["pos"] - study.locus) / 1e3,
        "lead_snp_kb": abs(result.single_marker.sort("chi2")["pos"][-1] - study.locus) / 1e3,
        "width_kb": (peak["ci_end"] - peak["ci_start"]) / 1e3,
        "locus_all": peak["ci_start"] <= study.locus <= peak["ci_end"],
    }
    if significant.is_empty():
        return row
    called, cases = result.carriers.filter(peak=1)["probability"].to_numpy() >= 0.5, study.y > 0
    truth = {"frequency_cases": study.copies[cases].mean() / 2, "frequency_controls": study.copies[~cases].mean() / 2}
    truth |= {"age": study.age} if study.age else {}
    truth |= {"effect": study.effect} if study.effect else {}
    row |= {"locus": row["locus_all"], "one_peak": len(significant) == 1}
    row |= {"precision": (study.copies[called] > 0).sum() / max(called.sum(), 1)}
    row |= {"recall": called[study.copies > 0].mean()}
    row |= {"mode": peak["mode"] == study.mode, "mode_probability": peak["mode_probability"]} if study.mode else {}
    row |= {"effect_ratio": peak["effect"] / study.effect} if study.effect else {}
    return row | {key: peak[f"{key}_low"] <= value <= peak[f"{key}_high"] for key, value in truth.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="+", choices=DESIGNS)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=2001)
    arguments, missed = parser.parse_args(), []
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    for name in arguments.designs:
        rows = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.replicates):
            study = DESIGNS[name](seed)
            rows.append(examine(name, study, study.scan(seed, 199, threads=1)))
        figures = {
            key: (np.median if key.endswith(("_kb", "_ratio")) else np.mean)([row[key] for row in rows if key in row])
            for key in dict.fromkeys(key for row in rows for key in row)
        }
        print(f"{name} ({len(rows)}):", ", ".join(f"{k} {v:.3g}" for k, v in figures.items()), flush=True)
        missed += [f"{name} {key}" for key, least in LEAST.items() if figures.get(key, 1) < least]
    return f"Below their targets: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
