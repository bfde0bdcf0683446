"""How far a model and history are from the assumptions behind `lod` and `plod`."""

import numpy as np
import polars as pl

from allel_retroarg.model.penetrance import Model
from allel_retroarg.simulation.checks import number
from allel_retroarg.simulation.history import History
from allel_retroarg.simulation.study import choose_seed

SMALL = 0.1  # what "much less than 1" is taken to mean


def conditions(
    model: Model, history: History | None = None, *, epsilon: float = 0.25, seed: int | None = None
) -> pl.DataFrame:
    """The quantities that assumptions i-iv need to be much less than 1: assumption, quantity, value, holds.

    The first row of each assumption measures it on the history itself. The rows marked "appendix" are the paper's
    sufficient conditions for exponential growth. `epsilon` is the last share of the mutation's age, in which its
    lineages may coalesce. `seed` matters only for a random trajectory.
    """
    history = history or History()
    epsilon = number("epsilon", epsilon, 0, 1, open_ends=True)
    epochs = history.epochs(model, True, np.random.default_rng(choose_seed(seed)))
    age, p = model.generations, model.disease_frequency
    early = np.diff(np.minimum(epochs.end, (1 - epsilon) * age), prepend=0.0)
    today, at_birth = history.chromosomes(model, np.array([0.0, age]))
    growth = np.log(today / at_birth) / age
    rows = [
        ("i", "highest frequency, max p(t)", max(p, (epochs.mutated / epochs.total).max())),
        ("i", "appendix: N_M / N", p),
        ("ii", "coalescence of two unmutated lineages, ∫ μ_U dt", epochs.unmutated_rate @ epochs.width),
        ("ii", "appendix: max(1 / κ, 1) / N(T_M)", max(1 / growth if growth > 0 else np.inf, 1) / at_birth),
        ("iii", "early coalescence of two mutated lineages, ∫ μ_M dt to T_M − ε", epochs.mutated_rate @ early),
        ("iii", "appendix: G_M exp(−ε κ_M G_M)", age * (p * today) ** -epsilon),
        ("iv", "founders' lead over the mutation, T − T_M", history.founder_time(model) / age - 1),
    ]
    schema = {"assumption": pl.String, "quantity": pl.String, "value": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").with_columns(holds=pl.col("value") <= SMALL)
