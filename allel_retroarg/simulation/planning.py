"""Power, ROC curves and sample sizes, by simulating studies and testing each."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from allel_retroarg.engine.run import Progress
from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.checks import number, whole
from allel_retroarg.simulation.history import History
from allel_retroarg.simulation.markers import Markers
from allel_retroarg.simulation.parallel import run_all
from allel_retroarg.simulation.study import PAPER_LOCUS, Locus, choose_seed, simulate
from allel_retroarg.simulation.trials import Trial

Sizes = int | Sequence[int] | None

DEFAULT_METHODS = ("founder", "single_marker", "golden")
MOST_STUDIES = 1_000_000
PILOT_REPLICATES, FIRST_SIZE, SMALLEST_SIZE = 20, 200, 4
MOST_EXTRA_SIZES = 3
_Z = NormalDist().inv_cdf(0.975)
_STUDIES = dict.fromkeys(("people", "cases", "controls", "replicate", "seed", "locus"), pl.Int64()) | {
    "method": pl.String(),
    "p_value": pl.Float64(),
    "score": pl.Float64(),
    "estimate": pl.Int64(),
}


@dataclass(frozen=True, eq=False, repr=False)
class Power:
    """The outcome of a power study.

    `studies` has a row for each study and method: people, cases, controls, replicate, seed (with which `simulate` and
    `scan` repeat it), locus, method, p_value (region-wide), score (the highest) and estimate (of the locus).
    """

    studies: pl.DataFrame
    alpha: float
    permutations: int
    seed: int

    @property
    def table(self) -> pl.DataFrame:
        """Power at `alpha` for each method and size, with its 95% interval and the median error of location in bp."""
        return self.roc([self.alpha])

    def roc(self, alphas: ArrayLike | None = None) -> pl.DataFrame:
        """The share of studies with p ≤ alpha, and Wilson's 95% interval for it at each level.

        The default levels run from the smallest possible p-value to 1.
        """
        if alphas is None:
            ranks = np.r_[np.geomspace(1, self.permutations + 1, 100), np.linspace(1, self.permutations + 1, 100)]
            alphas = np.unique(ranks.round()) / (self.permutations + 1)
        levels = np.ravel(np.asarray(alphas, np.float64))
        frames = []
        keys = ["method", "people", "cases", "controls"]
        for group in self.studies.partition_by(keys):
            count = len(group)
            share = np.searchsorted(group["p_value"].sort().to_numpy(), levels * (1 + 1e-12), side="right") / count
            middle = (count * share + _Z**2 / 2) / (count + _Z**2)
            half = _Z * np.sqrt(count * share * (1 - share) + _Z**2 / 4) / (count + _Z**2)
            low, high = np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)
            curve = pl.DataFrame({"alpha": levels, "power": share, "power_low": low, "power_high": high})
            error = (pl.col("estimate") - pl.col("locus")).abs().median()
            about = group.select(pl.col(keys).first(), replicates=pl.lit(count, pl.Int64), median_error=error)
            frames.append(about.join(curve, how="cross").select(*keys, *curve.columns, "replicates", "median_error"))
        return pl.concat(frames)

    def __repr__(self) -> str:
        return repr(self.table)


def power(
    model: Model,
    *,
    cases: Sizes = None,
    controls: Sizes = None,
    people: Sizes = None,
    tails: float | None = None,
    markers: int | Markers = 200,
    locus: Locus = PAPER_LOCUS,
    history: History | None = None,
    simplified: bool = False,
    methods: str | Sequence[str] = DEFAULT_METHODS,
    alpha: float = 0.05,
    replicates: int = 100,
    permutations: int = 1000,
    window: int | None = None,
    at: ArrayLike | None = None,
    phased: bool = False,
    oracle: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Power:
    """Simulate `replicates` studies of each size, and test each by every method.

    The design is that of `simulate`, except that `cases`, `controls` and `people` may list several sizes, and that
    there are as many controls as cases unless they are given.

    methods   of `scan` ("founder", "clod", "lod", "plod"), "single_marker", and "golden", which sees the carriers
    alpha     the region-wide level of `Power.table`
    window    and `at` are passed to `scan`
    phased    let the methods see the true phase
    oracle    give every method the true model and founder allele frequencies; "lod" and "plod" always get the model
    progress  called with (done, total, stage)
    """
    seed, replicates = choose_seed(seed), whole("replicates", replicates, 1)
    permutations = whole("permutations", permutations, 1)
    if number("alpha", alpha, 0, 1, open_ends=True) * (permutations + 1) < 1 - 1e-9:
        raise InputError(
            f"{permutations:,} permutations give no p-value as small as alpha = {alpha:g}. "
            f"Use at least {np.ceil(1 / alpha) - 1:,.0f} permutations."
        )
    names = list(dict.fromkeys([methods] if isinstance(methods, str) else methods))
    trial = Trial(names, permutations, window, at, phased, oracle)
    markers = markers if isinstance(markers, Markers) else Markers.even(markers)
    designs = _designs(cases, controls, people)
    if len(designs) * replicates > MOST_STUDIES:
        raise LimitError(f"replicates times sizes is {len(designs) * replicates:,}; the limit is {MOST_STUDIES:,}.")
    jobs = list(itertools.product(designs[::-1], range(replicates)))  # the largest size fails first, if any must

    def one(index: int) -> list[tuple[Any, ...]]:
        design, replicate = jobs[index]
        size = design["people"] or design["cases"] + design["controls"]
        key = [seed, size, design["cases"] or 0, replicate]
        own_seed = int(np.random.SeedSequence(key).generate_state(1, np.uint64)[0] >> 11)
        options = {"tails": tails, "markers": markers, "locus": locus, "history": history, "simplified": simplified}
        study = simulate(model, **design, **options, seed=own_seed)  # type: ignore[arg-type]
        about = size, design["cases"], design["controls"], replicate, own_seed, study.locus
        return [(*about, name, *outcome) for name, outcome in zip(names, trial.outcomes(study), strict=True)]

    stage = "Simulating" if len(designs) > 1 else f"Simulating {sum(filter(None, designs[0].values())):,} people"
    rows = list(itertools.chain.from_iterable(run_all(one, len(jobs), threads, progress, stage)))
    studies = pl.DataFrame(rows, _STUDIES, orient="row").sort("people", "cases", maintain_order=True)
    return Power(studies, float(alpha), permutations, seed)


def _designs(cases: Sizes, controls: Sizes, people: Sizes) -> list[dict[str, Any]]:
    def listed(name: str, sizes: Any, least: int) -> list[int]:
        values = np.ravel(np.array(sizes, object)).tolist() or [sizes]
        return [whole(name, size, least) for size in values]

    if (people is None) == (cases is None) or (people is not None and controls is not None):
        raise InputError("Give one design: cases, with controls if their number differs; or people.")
    if people is not None:
        return [{"cases": None, "controls": None, "people": size} for size in sorted({*listed("people", people, 2)})]
    ill = listed("cases", cases, 1)
    well = ill if controls is None else listed("controls", controls, 1)
    if len(ill) != len(well) and 1 not in (len(ill), len(well)):
        raise InputError(f"There are {len(ill)} numbers of cases and {len(well)} of controls. Give one, or as many.")
    pairs = sorted({(int(a), int(b)) for a, b in np.broadcast(ill, well)}, key=lambda pair: (sum(pair), pair))
    return [{"cases": a, "controls": b, "people": None} for a, b in pairs]


@dataclass(frozen=True)
class SampleSize:
    """The `people` that a target power needs, with a 95% interval, and the power study of every size that was tried."""

    method: str
    target: float
    people: int
    people_low: int
    people_high: int
    cases: int | None
    controls: int | None
    power: Power


def sample_size(
    model: Model,
    target: float = 0.8,
    *,
    method: str = "founder",
    controls_per_case: float = 1.0,
    most_people: int = 50_000,
    replicates: int = 100,
    seed: int | None = None,
    **options: Any,
) -> SampleSize:
    """The size of study in which `method` has the power `target`. Further keywords are those of `power`.

    Small pilot runs double or halve the size until they pass the target. Then `replicates` studies are drawn at each
    of three to six sizes near the estimate, which is read from a curve through the nearby results.
    """
    target = number("target", target, number("alpha", options.get("alpha", 0.05), 0, 1), 1, open_ends=True)
    ratio = number("controls_per_case", controls_per_case, 0, open_ends=True)
    seed, most_people = choose_seed(seed), whole("most_people", most_people, SMALLEST_SIZE)
    replicates = whole("replicates", replicates, 1)
    if options.get("locus", PAPER_LOCUS) is None:
        raise InputError("No sample size has power where there is no locus. Give a locus.")
    if clash := {"cases", "controls", "people", "methods"} & options.keys():
        raise InputError(f"sample_size finds the size for one method, so it does not take {min(clash)}.")
    binary = isinstance(getattr(model, "penetrance", None), tuple)
    runs: dict[int, Power] = {}

    def split(size: int) -> dict[str, Any]:
        cases = min(max(round(size / (1 + ratio)), 1), size - 1)
        return {"cases": cases, "controls": size - cases} if binary else {"people": size}

    def attempt(size: float, count: int) -> float:
        size = int(np.clip(round(size), SMALLEST_SIZE, most_people))
        if size not in runs or len(runs[size].studies) < count:  # a longer run holds the studies of a shorter one
            runs[size] = power(model, **split(size), methods=method, replicates=count, seed=seed, **options)
        return runs[size].table["power"][0]

    size, pilot = min(FIRST_SIZE, most_people), min(PILOT_REPLICATES, replicates)
    while size > SMALLEST_SIZE and attempt(size, pilot) >= target:
        size = max(size // 2, SMALLEST_SIZE)
    while attempt(size, pilot) < target:
        if size == most_people and (reached := attempt(size, replicates)) < target:
            raise LimitError(
                f"{method} has a power of {reached:.2f} with {most_people:,} people, short of the target {target:g}. "
                "Raise most_people, or use denser markers or a higher alpha."
            )
        size = min(2 * size, most_people)
    for step in (1.0, 0.8, 1.25):
        size = _fit_size(runs, target, size)[1]
        attempt(size * step, replicates)
    for extra in range(MOST_EXTRA_SIZES + 1):
        low, size, high = _fit_size(runs, target, size)
        full = [tried for tried, run in runs.items() if len(run.studies) == replicates]
        if min(full) <= size <= max(full) or extra == MOST_EXTRA_SIZES:
            break
        attempt(size * (1.25 if size > max(full) else 0.8), replicates)  # the answer should not be an extrapolation
    tried = replace(runs[min(runs)], studies=pl.concat(runs[key].studies for key in sorted(runs)))
    return SampleSize(method, target, size, low, high, split(size).get("cases"), split(size).get("controls"), tried)


def _fit_size(runs: dict[int, Power], target: float, near: int) -> list[int]:
    """The 2.5%, 50% and 97.5% points of the needed size n*, under power = Φ(z_target + slope (√(n / n*) − 1)).

    The posterior is taken on a grid, flat in the logs of n* and the slope, so that runs of all or no successes fit too.
    """
    from scipy.special import log_ndtr

    needed, slope = np.geomspace(near / 8, near * 8, 1001)[:, None], np.geomspace(0.5, 20, 60)
    log_posterior = np.zeros((len(needed), len(slope)))
    for size, run in runs.items():
        if near / 2.5 <= size <= near * 2.5:  # far away the curve is not straight
            share, count = run.table.select("power", "replicates").row(0)
            z = NormalDist().inv_cdf(target) + slope * (np.sqrt(size / needed) - 1)
            log_posterior += count * (share * log_ndtr(z) + (1 - share) * log_ndtr(-z))
    mass = np.cumsum(np.exp(log_posterior - log_posterior.max()).sum(axis=1))
    points = needed[np.searchsorted(mass, mass[-1] * np.array([0.025, 0.5, 0.975])), 0]
    return [max(int(np.ceil(point)), SMALLEST_SIZE) for point in points]
