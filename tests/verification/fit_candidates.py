"""The weights of a candidate variant's evidence, by maximum likelihood of the hidden variants of seeded studies."""

import logging

import numpy as np
from scipy.optimize import minimize

from allel_retroarg.finemap.candidates import MASS, gather
from tests.verification.fit_finemap import rounded
from tests.verification.sequenced import mapped

STUDIES = 150  # a third of them with a panel
LARGEST_MEDIAN = 8  # variants in the credible set, with the whole shortlist sequenced
ABSENT = 0.1  # the prior that a file lacks the mutation


def some_sequenced(number, study):
    return 20, 3 if len(study.strangers) else (6, 10)[number % 2]


def none_sequenced(_, study):
    return (0,) if len(study.strangers) else ()


def examples(studies, budgets):
    """Each study's evidence under some budgets, with the mutation's row if it is among the variants."""
    found = []
    for number, study in enumerate(studies):
        for budget in budgets(number, study):
            evidence = gather(study.result, peak=1, **study.files(budget))
            found.append((evidence, study.is_hidden(evidence.table)))
    return found


def weights_of(x):
    return {"terms": x[:4].tolist(), "absent": x[4], "absent_slope": x[5]}


def loss(x, examples):
    total = 0
    for evidence, hidden in examples:
        chances, absent = evidence.probabilities(weights_of(x))
        own = chances[hidden].sum()
        # Without the mutation's row, the other hypotheses share what it had.
        total -= (1 - ABSENT) * np.log((own if hidden.any() else absent) + 1e-5)
        total -= ABSENT * np.log(absent / (1 - own + 1e-12) + 1e-5)
    return total / len(examples)


def best_weights(examples):
    bounds = [(0, None)] * 4 + [(None, None), (0, None)]
    best = minimize(loss, [1, 1, 2, 2, 0, 0.5], (examples,), method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-4})
    return weights_of(best.x)


def cautious(weights, examples):
    """The weights, scaled down while the median credible set stays small.

    The likelihood is nearly flat that way, and at its top a few studies with a wrong founder make the sets miss.
    """

    def scaled(factor):
        return weights | {name: np.multiply(factor, weights[name]) for name in ("terms", "absent_slope")}

    def median_size(factor):
        sums = (
            np.sort(evidence.probabilities(scaled(factor))[0].sum(axis=1))[::-1].cumsum() for evidence, _ in examples
        )
        return np.median([1 + np.searchsorted(below, MASS * below[-1]) for below in sums])

    return scaled(min((f for f in np.arange(1, 0.5, -0.05) if median_size(f) <= LARGEST_MEDIAN), default=1))


def refit(studies):
    sequenced, alone = examples(studies, some_sequenced), examples(studies, none_sequenced)
    whole = [example for example, study in zip(sequenced[::2], studies, strict=True) if not len(study.strangers)]
    return rounded({"sequenced": cautious(best_weights(sequenced), whole), "panel_alone": best_weights(alone)})


def fit():
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    return refit([study for seed in range(1, STUDIES + 1) if (study := mapped(seed, panel=seed % 3 == 0))])
