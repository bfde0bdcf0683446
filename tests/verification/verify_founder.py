"""The founder scan's power, false positives and steadiness. tests/benchmarks/power.py has the location's errors.

python -m tests.verification.verify_founder null unbalanced real real-common steady processors panel
python -m tests.verification.verify_founder power --first-seed 2001 --replicates 200
"""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import replace

import numpy as np

from tests.benchmarks import harder, power
from tests.verification import designs

POPULATIONS = 100  # null studies reuse them, with other people and labels


def null_study(first, k, cases):
    """The cases are listed first."""
    study = designs.scenario("null", first + k % POPULATIONS)
    study = study.people(np.random.default_rng([first, k]).permutation(1000))
    return replace(study, y=np.arange(1000) < cases)


def false_positives(first, replicates, cases):
    results = [null_study(first, k, cases).scan(first + k, 199, fine_map=False) for k in range(4 * replicates)]
    rate = np.mean([result.p_value <= 0.05 for result in results])
    highest = max(result.table["lod"].max() for result in results)
    mean = np.mean([(10 ** result.table["lod"]).mean() for result in results])
    print(
        f"{cases} cases of 1,000: {rate:.3f} of {len(results)} reach 0.05; top LOD {highest:.1f}, mean ratio {mean:.2f}"
    )
    return 0.03 <= rate <= 0.07


def real_power(first, replicates, **design):
    results = [designs.planted(seed, **design).scan(seed, fine_map=False) for seed in range(first, first + replicates)]
    ours = np.mean([result.p_value <= 0.005 for result in results])
    single = np.mean([result.single_marker["p_adjusted"].min() <= 0.005 for result in results])
    print(f"real genotypes, {design}: power {ours:.2f}, single marker {single:.2f}")
    return ours >= 2 * single


def simulated_power(first, replicates):
    """It fails where the single-marker test is clearly better."""
    passed = True
    for name in ("weak_rare", "weak_low", "gene", "typed", "common", "rare", "low", "recessive", "strong", "miscalls"):
        found = []
        for seed in range(first, first + replicates):
            if name in harder.SCENARIOS:
                drawn = harder.draw_study(seed, name, sequenced=False)[0]
                study = designs.Known(drawn.pairs, drawn.pos, drawn.cm, drawn.y, 0, None)
            else:
                study = designs.Known(*power.draw_study(seed, power.SCENARIOS[name]), None)
            result = study.scan(seed, fine_map=False, threads=1)
            found.append([result.p_value, result.single_marker["p_adjusted"].min()])
        ours, single = np.mean(np.array(found) <= power.ALPHA, axis=0)
        print(f"{name}: power {ours:.3f}, single marker {single:.3f}", flush=True)
        passed &= ours >= single - 0.05
    return passed


def steadiness(first, replicates):
    """The top LOD of a signal in 1.2 Mb of real genotypes, as one control is removed or the ends are moved."""
    deviations = []
    for seed in range(first, first + replicates // 5):
        whole, rng = designs.planted(seed, (0.2, 0.8)), np.random.default_rng(seed)
        cuts = [whole.markers(abs(whole.pos - whole.locus - shift) < 6e5) for shift in (0, *rng.uniform(-1e5, 1e5, 5))]
        fewer = [cuts[0].people(np.delete(np.arange(503), v)) for v in rng.choice(np.flatnonzero(~whole.y), 6)]
        tops = [[each.scan(1, 0, fine_map=False).table["lod"].max() for each in studies] for studies in (fewer, cuts)]
        deviations.append([*np.std(tops, axis=1, ddof=1), np.mean(tops)])
    (control, ends, lod), worst = np.mean(deviations, axis=0), np.max(deviations, axis=0)
    print(f"Top LOD {lod:.1f}, sd {control:.2f} by a control and {ends:.2f} by the ends; at most {worst[:2].round(2)}")
    return max(control, ends) <= 0.25


def processors(first, _):
    """The same LODs from kernels compiled for a plain processor."""
    scan = f"designs.planted({first}).scan(1, 0, fine_map=False).table['lod'].to_list()"
    command, curves = [sys.executable, "-c", f"from tests.verification import designs; print(*{scan})"], []
    with tempfile.TemporaryDirectory() as folder:
        for settings in ({}, {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": folder}):
            curves.append(np.array(subprocess.check_output(command, env=os.environ | settings).split(), float))
    print(f"The LODs differ by at most {np.ptp(curves, axis=0).max():.1g}")
    return np.ptp(curves, axis=0).max() <= 0.001


def panel(first, replicates):
    """A study of 150 people, alone and with 1,000 others of its population as a panel."""
    design, found = power.Scenario("low", z=5.3, cases=75, controls=75), []
    for seed in range(first, first + replicates):
        study = designs.Known(*power.draw_study(seed, design), None)
        others = power.population(seed)["haplotypes"][: power.MARKERS, :2000].reshape(power.MARKERS, -1, 2)
        results = [study.scan(seed, fine_map=False, threads=1, panel=each) for each in (None, others)]
        found.append([[result.p_value <= power.ALPHA, result.table["lod"].max()] for result in results])
    alone, helped = np.mean(found, axis=0)
    print("Power and mean top LOD: {:.3f} and {:.2f} alone, {:.3f} and {:.2f} with a panel".format(*alone, *helped))
    return helped[1] > alone[1]


CHECKS = {
    "power": simulated_power,
    "steady": steadiness,
    "processors": processors,
    "panel": panel,
    "null": lambda *run: false_positives(*run, cases=500),
    "unbalanced": lambda *run: false_positives(*run, cases=150),
    "real": lambda *run: real_power(*run, risks=(0.2, 0.8)),
    "real-common": lambda *run: real_power(*run, risks=(0.2, 0.8), least_frequency=0.05),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="+", choices=CHECKS)
    parser.add_argument("--replicates", type=int, default=100, help="four times as many for the null checks")
    parser.add_argument("--first-seed", type=int, default=5001)
    arguments = parser.parse_args()
    return int(not all([CHECKS[name](arguments.first_seed, arguments.replicates) for name in arguments.checks]))


if __name__ == "__main__":
    sys.exit(main())
