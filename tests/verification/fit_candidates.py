"""The weights of a candidate variant's evidence, by maximum likelihood of the hidden variants of seeded studies."""

import logging
from unittest import mock

import numpy as np
from scipy.optimize import minimize

from allel_retroarg.finemap.candidates import gather
from allel_retroarg.fitted import fitted
from tests.verification.fit_finemap import rounded
from tests.verification.sequenced import mapped

STUDIES = 150  # a third of them with a panel
ABSENT = 0.1  # the prior that a file lacks the mutation
DOUBTS = (0.01, 0.03, 0.1)


def some_sequenced(number, study):
    return 20, 3 if len(study.strangers) else (6, 10)[number % 2]


def none_sequenced(_, study):
    return (0,) if len(study.strangers) else ()


def examples(studies, budgets, doubt):
    """Each study's evidence under some budgets, with the mutation's row if it is among the variants."""
    found = []
    with mock.patch.dict(fitted("candidates"), doubt=doubt):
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
    return best.fun, weights_of(best.x)


def refit(studies):
    fits = {doubt: best_weights(examples(studies, some_sequenced, doubt)) for doubt in DOUBTS}
    doubt = min(fits, key=lambda doubt: fits[doubt][0])
    alone = best_weights(examples(studies, none_sequenced, doubt))[1]
    return rounded({"doubt": doubt, "sequenced": fits[doubt][1], "panel_alone": alone})


def fit():
    logging.getLogger("allel_retroarg").setLevel(logging.ERROR)
    return refit([study for seed in range(1, STUDIES + 1) if (study := mapped(seed, panel=seed % 3 == 0))])
