"""10^clod averages 1 over relabellings, whatever the genotypes."""

import numpy as np
import pytest

from allel_retroarg.kernels.conditional import binary_offset
from allel_retroarg.model.penetrance import Model
from tests.windows import naive
from tests.windows.studies import small_study, status

MODEL = Model(0.1, (0.01, 0.05, 0.4))


@pytest.mark.parametrize("form", [{}, {"phased": 0.5, "haploid": 0.3}])
@pytest.mark.parametrize("strata", [[0] * 7, [0, 1, 0, 1, 2, 0, 0]])
def test_matches_enumeration(strata, form):
    rng, strata = np.random.default_rng(1), np.array(strata)
    study, y = small_study(rng, 3, 7, **form), np.array([1, 1, 0, 0, 1, 1, 1])
    shared = naive.segments(study.pos, study.cm, 300_000, 0.3, 150)
    psi = [1 - np.array(MODEL.penetrance), MODEL.penetrance]
    _, table = naive.ratio_table(study.calls, study.phased, shared, psi, 0.1, study.frequency, [0.001] * 3)
    options = {"model": MODEL, "allele_frequency": study.frequency, "strata": strata}
    scores, null = study.scores("clod", y, [300_000], count=4, **options)
    np.testing.assert_allclose(scores[0], [naive.clod(table, labels, strata) for labels in null.labels.T], atol=1e-11)


@pytest.mark.parametrize(
    ("y", "strata", "model"),
    [
        ([1, 1, 1, 0, 0, 0, 0, 0], [0] * 8, None),
        ([1, 1, 1, 0, 0, 0, 1, 1], [0] * 8, Model(0.01, (0, 0, 1), mutation_probability=0)),
        ([1, 0, 1, 0, 1, 0, 0, 1], [0, 0, 1, 1, 2, 2, 2, 3], Model(0.2)),
        ([0.1, 5.0, -1.0, 0.4, 2.0], [0] * 5, None),
        (
            [0, 1, 2, 2, 0, 1, 1],
            [0, 0, 0, 1, 1, 1, 1],
            Model.quantitative(variance_explained=0.3, disease_frequency=0.1),
        ),
    ],
)
def test_averages_one_over_all_relabellings(y, strata, model):
    study, strata = small_study(np.random.default_rng(2), 4, len(y), haploid=0.2), np.array(strata)
    options = {"model": model, "strata": strata}
    scores = [study.scores("clod", each, [500_000], **options)[0] for each in naive.relabellings(np.array(y), strata)]
    assert np.std(scores) > 1e-3
    assert np.mean(10 ** np.array(scores)) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("trait", ["binary", "skewed", "psi"])
def test_averages_one_in_larger_samples(trait):
    rng = np.random.default_rng(3)
    study = small_study(rng, 3, 240)
    study.calls[1] = study.calls[0]  # complete LD, which the published score would read as a founder
    y = {"binary": status(rng, 240, 90), "skewed": rng.exponential(size=240), "psi": rng.uniform(1, 1.5, (240, 3))}[
        trait
    ]
    model = {"binary": Model(0.2, (0.01, 0.013, 0.017)), "psi": None}.get(
        trait, Model.quantitative(variance_explained=0.005, disease_frequency=0.2)
    )
    scores, _ = study.scores("clod", y, [500_000], count=40_000, model=model, strata=np.arange(240) % 2)
    ratios = 10 ** scores[0, 1:]
    assert ratios.std() > 0.1
    assert ratios.mean() == pytest.approx(1, abs=4 * ratios.std() / 200)


@pytest.mark.parametrize(
    ("people", "cases", "tolerance"), [(500, 32, 1e-9), (40, 35, 1e-9), (70, 35, 2e-3), (900, 150, 1e-4)]
)
@pytest.mark.parametrize("spread", [0.1, 2.0])
def test_offset_matches_the_symmetric_polynomial(people, cases, tolerance, spread):
    rng = np.random.default_rng(4)
    odds = np.exp(rng.normal(3, spread, (people // 2, 3)))
    cells = np.arange(people // 2), np.full(people // 2, 2), np.array([0, people // 2])
    expected = [naive.log_mean_product(np.repeat(column, 2), cases) for column in odds.T]
    np.testing.assert_allclose(binary_offset(odds, *cells, np.array([cases])), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("carriers", [10, 49, 50, 51, 90])
def test_offset_survives_extreme_odds(carriers):
    odds, sizes = np.array([[1e12, 1e3, 1e12], [1e-12, 1e-3, 1.0]]), np.array([carriers, 100 - carriers])
    expected = np.array([naive.log_mean_product(np.repeat(column, sizes), 50) for column in odds.T])
    excess = binary_offset(odds, np.arange(2), sizes, np.array([0, 2]), np.array([50])) - expected
    assert (excess > -0.01).all()
    assert (excess < 0.5).all()


def test_stays_finite_when_the_marker_is_the_trait():
    rng = np.random.default_rng(5)
    study, y = small_study(rng, 4, 3000, missing=0), status(rng, 3000)
    study.calls[2] = y[:, None]
    scores, _ = study.scores("clod", y, study.pos[2:3], count=20, model=Model(0.1, (0, 0, 1)))
    assert 500 < scores[0, 0] <= 3000 * np.log10(2)
    assert (scores[0, 1:] < 3).all()


@pytest.mark.parametrize("model", [None, MODEL])
def test_calls_that_fail_in_cases_give_no_peak(model):
    rng = np.random.default_rng(6)
    study, y = small_study(rng, 6, 1000, missing=0), status(rng, 1000)
    study.calls[:] = study.calls[0]
    study.calls[2:5, rng.random(1000) < 0.6 * y] = -1
    study.calls[:, rng.random(1000) < 0.3 * y] = -1
    assert study.scores("clod", y, study.pos, model=model)[0].max() < 1
