"""What the fine pass gets right: intervals, the number of peaks, carriers, frequencies and ages.

    python -m tests.verification.verify_peaks strong two dated --replicates 100 --first-seed 5001

With --refit it also prints the weights for mapping/founder/locate.py that fit these studies best.
"""

import argparse
import sys
from functools import partial
from unittest import mock

import numpy as np
from scipy.optimize import minimize
from scipy.special import logsumexp

from allel_retroarg.finemap import locate, signals
from tests.verification import designs

DESIGNS = {name: partial(designs.scenario, name) for name in ("rare", "low", "common", "strong", "recessive")} | {
    "sparse": lambda seed: designs.scenario("strong", seed).markers(slice(None, None, (4, 10)[seed // 2 % 2])),
    "small": lambda seed: designs.scenario("strong", seed).people(slice(250)),
    "inbred": designs.inbred,
    "mendelian": designs.mendelian,
    "real": partial(designs.planted, risks=(0.1, 0.95)),
    "dated": designs.dated,
    "two": designs.two_loci,
}
LEAST = {"coverage": 0.9, "frequency_cases": 0.9, "frequency_controls": 0.9, "age": 0.9}


def examine(study, result):
    peak = result.peaks.row(0, named=True)
    if np.ndim(study.locus):
        apart = abs(study.locus[0] - study.locus[1]) > 300_000
        return {"two peaks": len(result.peaks) == 2} | ({"if 300 kb apart": len(result.peaks) == 2} if apart else {})
    called = result.carriers.filter(peak=1)["probability"].to_numpy() >= 0.5
    truth = {
        "frequency_cases": study.copies[study.y].mean() / 2,
        "frequency_controls": study.copies[~study.y].mean() / 2,
    }
    truth |= {"age": study.age} if study.age else {}
    return {
        "coverage": peak["ci_start"] <= study.locus <= peak["ci_end"],
        "error_kb": abs(peak["pos"] - study.locus) / 1e3,
        "width_kb": (peak["ci_end"] - peak["ci_start"]) / 1e3,
        "one peak": len(result.peaks) == 1,
        "precision": (study.copies[called] > 0).sum() / max(called.sum(), 1),
        "recall": called[study.copies > 0].mean(),
    } | {name: peak[f"{name}_low"] <= value <= peak[f"{name}_high"] for name, value in truth.items()}


def refit(examples):
    def loss(weights):
        logs = [(weights @ terms + np.log(np.diff(edges) + 1), edges, locus) for terms, edges, locus in examples]
        return np.mean([logsumexp(log) - log[np.searchsorted(edges[1:-1], locus)] for log, edges, locus in logs])

    return minimize(loss, locate.WEIGHTS).x


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("designs", nargs="+", choices=DESIGNS)
    parser.add_argument("--replicates", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=5001)
    parser.add_argument("--refit", action="store_true")
    arguments, examples, good = parser.parse_args(), [], True
    for name in arguments.designs:
        rows = []
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.replicates):
            study = DESIGNS[name](seed)
            with mock.patch.object(signals, "locate", wraps=locate.locate) as spy:
                result = study.scan(seed, 127, threads=1)
            if result.p_value <= 0.05:
                rows.append(examine(study, result))
                examples += [] if np.ndim(study.locus) else [(*spy.call_args_list[0].args, study.locus)]
        figures = {
            key: (np.median if key.endswith("_kb") else np.mean)([row[key] for row in rows if key in row])
            for key in dict.fromkeys(key for row in rows for key in row)
        }
        print(f"{name} ({len(rows)} significant):", ", ".join(f"{k} {v:.3g}" for k, v in figures.items()), flush=True)
        good &= all(figures.get(key, 1) >= least for key, least in LEAST.items())
    if arguments.refit:
        print("weights:", refit(examples).round(2))
    return int(not good)


if __name__ == "__main__":
    sys.exit(main())
