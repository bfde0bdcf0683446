"""What a peak says about its mutation: frequency, effect, mode of inheritance and age, with 95% intervals."""

import numpy as np
from scipy.special import expit, logit, softmax

from allel_retroarg.finemap.lineage import CODINGS
from allel_retroarg.finemap.star import AGES
from allel_retroarg.methods.founder.prior import MODES
from allel_retroarg.null.relabellings import Relabellings

Z = 1.96
# A haplotype's carriers are not quite the mutation's. These standard deviations, of the logit of a frequency and of the
# log of the age, cover that in simulated studies: see docs/peaks.md.
MISTAKEN_CARRIERS = (0.15, 1.0)  # a constant, and one over the root of the LOD
UNSURE, GENEALOGY = 1.6, 0.6
STRAYS = 0.07  # of the carriers may be on the wrong side, which matters at frequencies near 0 and 1
RIDGE = 0.1  # the precision of a normal prior on a log odds ratio, which keeps it finite

Estimates = dict[str, float | str | None]


def _with_interval(name: str, values: np.ndarray | None) -> Estimates:
    numbers = [None] * 3 if values is None else values.tolist()
    return dict(zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True))


def _around(centre: float, variance: float) -> np.ndarray:
    return centre + Z * np.sqrt(variance) * np.array([0, -1, 1])


def mistaken_variance(lod: float) -> float:
    return MISTAKEN_CARRIERS[0] ** 2 + MISTAKEN_CARRIERS[1] ** 2 / max(lod, 1)


def frequencies(copies: np.ndarray, haploid: np.ndarray, status: np.ndarray | None, lod: float) -> Estimates:
    """Among all chromosomes, and among those of the cases and of the controls if there is a `status`."""

    def among(people: np.ndarray, doubt: float) -> np.ndarray:
        carrying, total = (copies[people] @ [0, 1, 2]).sum() + 0.25, (2 - haploid[people]).sum() + 0.5
        share, low, high = expit(_around(logit(carrying / total), 1 / carrying + 1 / (total - carrying) + doubt))
        slack = (1 + STRAYS * (copies @ [0, 1, 2]).sum()) / total
        return np.array([share, max(min(low, share - slack), 0), min(max(high, share + slack), 1)])

    # Where many calls are unsure, as on sparse markers, they tend to be wrong together.
    unsure = (copies[:, 0] * (1 - copies[:, 0])).sum() / max((1 - copies[:, 0]).sum(), 1e-9)
    doubt = mistaken_variance(lod) + (UNSURE * unsure) ** 2
    found = _with_interval("frequency", among(np.ones(len(copies), bool), doubt))
    for name, value, factor in (("frequency_cases", 1, 1.0), ("frequency_controls", 0, 3.0)):
        found |= _with_interval(name, None if status is None else among(status == value, factor * doubt))
    return found


def effects(blind: np.ndarray, haploid: np.ndarray, null: Relabellings, people: np.ndarray, lod: float) -> Estimates:
    """The likeliest mode, and the effect under it, by regression on each person's expected copies within strata.

    The effect is a log odds ratio for a binary trait, and otherwise in standard deviations of the adjusted trait.
    """
    binary = null.phenotype.kind == "binary"
    scores, strata = null.scores[people].astype(np.float64), null.strata[people]
    if not haploid.all():  # beside diploids, a haploid's one copy counts as two
        blind = np.where(haploid[:, None], blind[:, [0, 2, 1]], blind)
    fits = np.array([(_logistic if binary else _linear)(blind @ coding, scores, strata) for coding in CODINGS])
    probability = softmax(fits[:, 2])
    mode = int(probability.round(6).argmax())
    slope, variance, _ = fits[mode]
    effect = _around(slope, variance + mistaken_variance(lod) * (0.5 if binary else 0.1))
    return {
        **_with_interval("odds_ratio", np.exp(effect) if binary else None),
        **_with_interval("effect", effect),
        "mode": None if haploid.all() else MODES[mode],
        "mode_probability": None if haploid.all() else float(probability[mode]),
    }


def age(curves: np.ndarray, posterior: np.ndarray) -> Estimates:
    """From `Star.age_curves`, averaged over where the mutation may be."""
    fine = np.linspace(0, len(AGES) - 1, 20 * len(AGES))
    logs = np.logaddexp.reduce(curves + np.log(posterior + 1e-300), axis=1)
    top = int(np.clip(logs.argmax(), 1, len(AGES) - 2))
    near = np.arange(top - 1, top + 2)
    # Between the ages that were tried, the log likelihood is a parabola near its top and a line elsewhere.
    parabola = np.polyval(np.polyfit(near, logs[near], 2), fine)
    weights = softmax(np.where(np.abs(fine - top) <= 1, parabola, np.interp(fine, np.arange(len(AGES)), logs)))
    log_ages = np.interp(fine, np.arange(len(AGES)), np.log(AGES))
    mean = weights @ log_ages
    return _with_interval("age", np.exp(_around(mean, weights @ (log_ages - mean) ** 2 + GENEALOGY**2)))


def _centred(values: np.ndarray, strata: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return values - (np.bincount(strata, values * weights) / (np.bincount(strata, weights) + 1e-300))[strata]


def _linear(x: np.ndarray, y: np.ndarray, strata: np.ndarray) -> tuple[float, float, float]:
    """The slope, its variance and the log likelihood."""
    x, y = (_centred(values, strata, np.ones(len(x))) for values in (x, y))
    y, freedom = y / max(y.std(), 1e-9), max(len(y) - strata.max() - 2, 1)
    slope = x @ y / (x @ x + RIDGE)
    noise = max(((y - slope * x) ** 2).sum() / freedom, 1e-9)
    return slope, noise / (x @ x + RIDGE), -freedom / 2 * np.log(noise)


def _logistic(x: np.ndarray, y: np.ndarray, strata: np.ndarray) -> tuple[float, float, float]:
    """The same, with an intercept for each stratum.

    Those intercepts inflate the slope in matched sets of k people by about k / (k - 1), which is taken out again.
    """
    size, cases = np.bincount(strata), np.bincount(strata, y)
    informs = (cases > 0) & (cases < size)
    inflation = size[informs].sum() / (size[informs] - 1).sum() if informs.any() else 1.0
    x = x * informs[strata]
    intercept, slope = logit((cases + 0.01) / (size + 0.02)), 0.0
    for _ in range(50):
        fitted = expit(intercept[strata] + slope * x)
        weights = fitted * (1 - fitted) + 1e-9
        centred = _centred(x, strata, weights)
        information = weights @ centred**2 + RIDGE
        step = float(np.clip((centred @ (y - fitted) - RIDGE * slope) / information, -1, 1))
        moves = np.bincount(strata, y - fitted - weights * x * step) / np.bincount(strata, weights)
        intercept, slope = intercept + informs * moves.clip(-2, 2), slope + step
        if abs(step) < 1e-7:
            break
    likelihood = np.log(np.where(y > 0, fitted, 1 - fitted) + 1e-300).sum() - RIDGE * slope**2 / 2
    return slope / inflation, 1 / (information * inflation), likelihood / inflation
