"""Population histories, trajectories and the paper's conditions."""

import math

import numpy as np
import pytest

from allel_retroarg import InputError, Model
from allel_retroarg.simulation import History, conditions, simulate
from tests.simulation import naive
from tests.simulation.support import MODEL

RNG = np.random.default_rng(0)


def test_the_default_is_equation_4():
    epochs = History(population_size=1e5, growth_rate=0.01).epochs(MODEL, True, RNG)
    middle = np.arange(150) + 0.5
    assert epochs.end.tolist() == list(range(1, 151))
    assert epochs.total == pytest.approx(2e5 * np.exp(-0.01 * middle))
    assert epochs.mutated == pytest.approx(4e4 * np.exp(-math.log(4e4) / 150 * middle))
    assert epochs.mutated_rate == pytest.approx(np.log(1 / (1 - 1 / epochs.mutated)))


def test_sizes_may_be_listed_and_the_last_holds():
    epochs = History(sizes=[100, 100, 30, 50], founder_generation=math.inf).epochs(MODEL, False, RNG)
    assert epochs.total[np.searchsorted(epochs.end, [1.5, 2.5, 3.5, 1e9])].tolist() == [200, 60, 100, 100]


@pytest.mark.parametrize("generations", [0.5, 20.5, 5000, 50_000])
def test_the_default_history_suits_any_age(generations):
    model = Model(0.4, (0.1, 0.2, 0.3), generations=generations)
    study = simulate(model, cases=5, controls=5, markers=5, seed=1)
    assert study.genealogy.nodes["time"].max() == generations


def test_random_trajectories_match_forward_wright_fisher_runs():
    forward = naive.drift_paths(200, 100, (76, 84), 1_000_000, np.random.default_rng(1))
    model, history = Model(0.4, generations=100), History(sizes=[100], random_trajectory=True)
    rng = np.random.default_rng(2)
    bridges = np.array([history.epochs(model, True, rng).mutated for _ in range(1000)]).T
    assert forward.shape[1] > 500
    for ago in (10, 50, 85):
        assert bridges[ago].mean() == pytest.approx(forward[ago : ago + 2].mean(), rel=0.08)
        assert bridges[ago].std() == pytest.approx(forward[ago : ago + 2].std(), rel=0.12)


def test_conditions_agree_with_the_appendix():
    model = Model(0.001, generations=100)
    table = conditions(model, History(population_size=5e8, growth_rate=0.05, founder_generation=100), epsilon=0.5)
    growth = math.log(1e6) / 100
    early = (math.exp(50 * growth) - 1) / (1e6 * growth)
    expected = [1e-3, 1e-3, math.expm1(5) / 5e7, 20 * math.exp(5) / 1e9, early, 100 * math.exp(-50 * growth), 0]
    assert table["value"].to_list() == pytest.approx(expected, rel=0.005)
    assert table["holds"].to_list()[:5] == [True] * 5


def test_conditions_flag_each_broken_assumption():
    table = conditions(MODEL, History(population_size=300, founder_generation=450))
    assert not table["holds"].any()
    assert table["value"][-1] == 2


@pytest.mark.parametrize(
    ("history", "named"),
    [
        ({"population_size": 0}, "population_size"),
        ({"population_size": math.nan}, "population_size"),
        ({"growth_rate": -1}, "growth_rate"),
        ({"population_size": 150}, "mutated chromosomes.*population_size"),
        ({"population_size": 2}, "disease_frequency"),
        ({"growth_rate": 0.5}, "copies in a population.*growth_rate"),
        ({"founder_generation": 100}, "founder_generation"),
        ({"founder_generation": -3}, "founder_generation"),
        ({"sizes": [1e4], "population_size": 1e4}, "population_size"),
        ({"sizes": lambda t: 1e4 - 100 * t}, "sizes is"),
        ({"sizes": []}, "sizes must"),
        ({"sizes": [1e4], "mutated_copies": [4000, 30_000]}, "Lower mutated_copies"),
        ({"sizes": [1e4], "mutated_copies": [100]}, "mutated_copies starts"),
        ({"mutated_copies": [5], "random_trajectory": True}, "random_trajectory"),
        ({"population_size": 1e3, "ancestral_size": 1e4, "growth_rate": 0.1}, "ancestral_size"),
    ],
)
def test_an_impossible_history_names_its_parameter(history, named):
    with pytest.raises(InputError, match=named):
        simulate(MODEL, cases=100, controls=10, history=History(**history), seed=1)
