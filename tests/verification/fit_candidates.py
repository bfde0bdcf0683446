"""The weights of a candidate variant's evidence, by maximum likelihood of the hidden variants of seeded studies."""

import logging

import numpy as np
from scipy.optimize import minimize

from allel_retroarg.finemap.candidates import MASS, gather
from tests.verification.fit_finemap import rounded
from tests.verification.sequenced import mapped

STUDIES = 150  # a third of them with a panel
COVERAGE = 0.96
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


def covering(weights, examples):
    """The weights, scaled down until the credible sets of these examples cover."""
    for factor in np.arange(1, 0.3, -0.05):
        scaled = weights | {name: np.multiply(factor, weights[name]) for name in ("terms", "absent_slope")}
        held = []
        for evidence, hidden in examples:
            chances = evidence.probabilities(scaled)[0].sum(axis=1)
            held += [chances[chances > own].sum() < MASS * chances.sum() for own in chances[hidden]]
        if np.mean(held) >= COVERAGE:
            break
    return scaled


def refit(studies):
    sequenced, alone = examples(studies, some_sequenced), examples(studies, none_sequenced)
    # The sets of a whole shortlist are the smallest, and the first to miss.
    return rounded({"sequenced": covering(best_weights(sequenced), sequenced[::2]), "panel_alone": best_weights(alone)})


def fit():
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    return refit([study for seed in range(1, STUDIES + 1) if (study := mapped(seed, panel=seed % 3 == 0))])
