"""The mixed model against its plain twin."""

import pickle
from dataclasses import replace

import numpy as np
import pytest

from allel_retroarg.haplotypes.sites import code_sites
from allel_retroarg.methods.trend import trend_scores
from allel_retroarg.model.genotypes import Calls
from allel_retroarg.null.fit import relatedness_of
from allel_retroarg.null.mixed import SHARES, MixedModel, estimate_share, on_liability_scale
from allel_retroarg.null.relabellings import relabellings
from tests.null import naive
from tests.null.genomes import genome

SIBS = genome(1)
TRAIT = SIBS.heritable(np.random.default_rng(3), 0.35)
COPIES = SIBS.g[SIBS.chrom == "2"].sum(axis=2).astype(float)


@pytest.fixture(scope="module", params=["binary", "quantitative", "strata"])
def null(request):
    y = TRAIT > 0.5 if request.param == "binary" else TRAIT
    study = SIBS.study(y, strata=np.arange(160) % 3 if request.param == "strata" else None)
    plain, found = relabellings(study.phenotype, 2000, 1), relatedness_of(study)
    share = estimate_share(found, plain.scores, plain.strata)
    return MixedModel(plain.phenotype, plain.strata, plain.scores, 2000, 1, relatedness=found, share=share).on("chr2")


def twin(null):
    return naive.projection(naive.relationships(SIBS.g[SIBS.chrom != "2"]), null.share, null.strata)[0]


def test_the_share_is_the_restricted_maximum(null):
    expected = naive.best_share(naive.relationships(SIBS.g), null.scores * 1.0, null.strata, SHARES)
    assert 0.2 < null.share == pytest.approx(expected, abs=0.051)


def test_projection_and_the_score_test(null):
    p = twin(null)
    np.testing.assert_allclose(null.project(COPIES.T), p @ COPIES.T, atol=0.03)
    sites = code_sites(Calls(SIBS.g[SIBS.chrom == "2"]), "2", np.arange(150), np.arange(150.0))
    chi2 = np.concatenate(list(trend_scores(sites, np.arange(150), replace(null, count=3))))
    freedom = 160 - len(set(null.strata))
    expected = [[naive.score_test(g, y, p, freedom) for y in null.labels[:, :4].T * 1.0] for g in COPIES]
    np.testing.assert_allclose(np.sqrt(chi2), np.sqrt(expected), atol=0.04)


def test_the_variance_is_that_over_relabellings(null):
    centred = COPIES - COPIES.mean(axis=1, keepdims=True)
    stated = null.variance(COPIES.T) / null.unit**2
    np.testing.assert_allclose(null.spread.unit * ((centred @ null.spread.columns) ** 2).sum(axis=1), stated, rtol=0.01)
    assert np.mean((centred @ null.residuals[:, 1:]).var(axis=1) / stated) == pytest.approx(1, abs=0.06)


def test_relabellings_keep_the_phenotypes_and_run_in_families(null):
    assert (np.sort(null.donors, axis=0) == np.arange(160)[:, None]).all()
    assert (null.strata[null.donors] == null.strata[:, None]).all()
    traits = null.labels[:, 1:].astype(float)
    assert np.corrcoef(traits[0::4].ravel(), traits[1::4].ravel())[0, 1] == pytest.approx(null.share / 2, abs=0.07)


def test_a_relabelling_depends_on_its_number_and_seed_alone(null):
    later = replace(null, first=100, count=200)
    np.testing.assert_array_equal(later.labels[:, 1:], null.labels[:, 101:301])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(later)).residuals, later.residuals)
    other = replace(null, seed=2, count=5)
    np.testing.assert_array_equal(other.residuals[:, 0], null.residuals[:, 0])
    np.testing.assert_array_equal(other.spread.columns, null.spread.columns)
    assert (other.labels[:, 1:] != null.labels[:, 1:6]).any()


def test_the_liability_scale():
    assert on_liability_scale(0.3, np.arange(100, dtype=np.uint8) % 2) == pytest.approx(0.3 * np.pi / 2)


def test_strata_that_determine_the_trait_leave_nothing(null):
    spent = replace(null, count=3).within(null.scores)
    assert not spent.residuals.any() and not spent.variance(COPIES.T).any() and spent.spread.unit == 0
