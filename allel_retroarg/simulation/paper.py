"""The simulation study of Hartman and Hössjer (2007), section 7, run again."""

import time
from dataclasses import dataclass

import numpy as np
import polars as pl

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.engine.run import Progress
from allel_retroarg.model.penetrance import Model
from allel_retroarg.scan import scan
from allel_retroarg.simulation.checks import whole
from allel_retroarg.simulation.markers import Markers
from allel_retroarg.simulation.parallel import run_all
from allel_retroarg.simulation.planning import Power, power
from allel_retroarg.simulation.study import Simulation, choose_seed, simulate
from allel_retroarg.simulation.trials import PUBLISHED, Trial

CASES = CONTROLS = 200
LENGTH = 1_000_000  # the unit interval; at 1 cM/Mb and 150 generations, ρ = 1.5


@dataclass(frozen=True)
class Experiment:
    """The settings of one figure. `at` holds fractions of the region, and `seconds` table 1's times by method."""

    disease_frequency: float
    relative_risk: float
    markers: int
    at: tuple[float, ...]
    permutations: int
    seconds: dict[str, float]

    @property
    def model(self) -> Model:
        return Model.multiplicative(
            prevalence=0.001,
            relative_risk=self.relative_risk,
            disease_frequency=self.disease_frequency,
            generations=150,
            mutation_probability=0.001,
        )

    @property
    def positions(self) -> np.ndarray:
        return 1 + np.round(LENGTH * np.array(self.at)).astype(np.int64)

    def simulate(self, seed: int) -> Simulation:
        """One of the figure's studies."""
        markers = Markers.even(self.markers, length=LENGTH)
        return simulate(self.model, cases=CASES, controls=CONTROLS, markers=markers, simplified=True, seed=seed)

    def scan(self, study: Simulation, method: str) -> ScanResult:
        """Score a study as the paper does: all markers in one window, and the true parameters."""
        trial = Trial([method], self.permutations, self.markers, self.positions, oracle=True)
        return scan(study.haplotypes, study.pos, study.phenotype, threads=1, **trial.scan_options(method, study))

    def power(self, replicates: int, seed: int, threads: int | None = None, progress: Progress | None = None) -> Power:
        """The figure's ROC curves, with the golden standard and the single-marker test."""
        return power(
            self.model,
            cases=CASES,
            controls=CONTROLS,
            markers=Markers.even(self.markers, length=LENGTH),
            simplified=True,
            methods=["golden", *self.seconds, "single_marker"],
            replicates=replicates,
            permutations=self.permutations,
            window=self.markers,
            at=self.positions,
            oracle=True,
            seed=seed,
            threads=threads,
            progress=progress,
        )


_NEAR = (0.2, 0.3, 0.4, 0.5, 0.6)
FIGURES = {
    6: Experiment(0.2, 3, 5, tuple(np.arange(1, 21) / 21), 100_000, {"lod": 150, "plod": 61_000}),
    7: Experiment(0.1, 2, 10, _NEAR, 10_000, {"lod": 1000, "plod": 1600}),
    8: Experiment(0.1, 2, 25, _NEAR, 10_000, {"plod": 1800}),
}


@dataclass(frozen=True)
class Reproduction:
    """Figure 6's three studies with their scans by method; the power studies of figures 7 and 8; and table 1."""

    curves: list[tuple[Simulation, dict[str, ScanResult]]]
    rocs: dict[int, Power]
    table: pl.DataFrame
    seed: int


def reproduce(
    *, replicates: int = 100, seed: int | None = None, threads: int | None = None, progress: Progress | None = None
) -> Reproduction:
    """Run the paper's three experiments, with `replicates` studies behind each ROC curve.

    Table 1 gives the mean CPU seconds of a scan of three studies, on one thread, beside the paper's.
    """
    seed, replicates = choose_seed(seed), whole("replicates", replicates, 1)

    def report(stage: str) -> Progress | None:
        return progress and (lambda done, total, _: progress(done, total, stage))

    rocs = {figure: FIGURES[figure].power(replicates, seed, threads, report(f"Figure {figure}")) for figure in (7, 8)}
    studies = {figure: [FIGURES[figure].simulate(3 * seed + k) for k in range(3)] for figure in FIGURES}
    jobs = [(figure, method, k) for figure in FIGURES for method in FIGURES[figure].seconds for k in range(3)]

    # One at a time, so that the process's CPU time is that of one scan.
    def timed(index: int) -> tuple[ScanResult, float]:
        figure, method, k = jobs[index]
        began = time.process_time()
        result = FIGURES[figure].scan(studies[figure][k], method)
        return result, time.process_time() - began

    done = dict(zip(jobs, run_all(timed, len(jobs), 1, progress, "Figure 6 and table 1"), strict=True))
    curves = [(study, {method: done[6, method, k][0] for method in PUBLISHED}) for k, study in enumerate(studies[6])]
    table = pl.DataFrame(
        {"figure": figure, "method": method, "people": CASES + CONTROLS, "markers": experiment.markers}
        | {"positions": len(experiment.at), "permutations": experiment.permutations, "paper_seconds": paper}
        | {"seconds": float(np.mean([done[figure, method, k][1] for k in range(3)]))}
        for figure, experiment in FIGURES.items()
        for method, paper in experiment.seconds.items()
    )
    return Reproduction(curves, rocs, table, seed)
