"""`scan` on arrays: what it takes, what it gives and what it refuses."""

import json
import pickle
from dataclasses import replace

import allel
import numpy as np
import polars as pl
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import allel_retroarg as ra
from allel_retroarg.model.phenotype import make_phenotype
from allel_retroarg.null.relabellings import relabellings
from tests.engine.studies import METHODS, MODEL, assert_identical, make_study

STUDY = make_study(0, loci=[("1", 300_000)], carriers=0.45)


@pytest.mark.parametrize("method", METHODS)
def test_frames_have_the_promised_columns(method):
    result = STUDY.scan(method)
    moments = ["null_mean", "null_sd"] * (method in ("lod", "plod"))
    assert result.table.columns == ["chrom", "pos", "cm", "lod", "p_pointwise", "p_adjusted", *moments]
    assert result.peaks.columns[:7] == ["peak", "chrom", "pos", "lod", "p_adjusted", "ci_start", "ci_end"]
    assert result.peaks["lod"][0] == pytest.approx(result.table["lod"].max())
    assert result.peaks["p_adjusted"][0] == result.p_value
    assert result.carriers.is_empty() == (method != "founder")
    assert json.loads(json.dumps(result.settings)) == result.settings
    assert_identical(result, pickle.loads(pickle.dumps(result)))


@pytest.mark.parametrize("method", METHODS)
def test_no_permutations_give_scores_and_a_peak(method):
    result = STUDY.scan(method, permutations=0)
    assert np.isnan(result.p_value)
    assert result.threshold() is None
    for frame in (result.table, result.peaks, result.single_marker):
        assert 0 < len(frame) == frame["p_adjusted"].null_count() == frame["p_pointwise"].null_count()


def test_null_moments_are_those_of_the_relabellings():
    labels = relabellings(make_phenotype(STUDY.y), 5, 1).labels.T[1:]
    scores = np.array([replace(STUDY, y=y).scan("lod", permutations=0).table["lod"] for y in labels])
    table = STUDY.scan("lod", permutations=5).table
    np.testing.assert_allclose(table["null_mean"], scores.mean(axis=0), atol=1e-3)
    np.testing.assert_allclose(table["null_sd"], scores.std(axis=0, ddof=1), atol=1e-3)


def test_the_single_marker_table_is_the_trend_test_of_the_rarer_allele():
    g = STUDY.g.copy()
    g[3] = 0
    single = replace(STUDY, g=g).scan(ids=[f"m{k}" for k in range(60)], alleles=[("A", "G", "")] * 60).single_marker
    varies = np.flatnonzero(np.ptp(g, axis=(1, 2)))
    assert single["id"].to_list() == [f"m{k}" for k in varies]
    expected = [len(STUDY.y) * np.corrcoef(g[k].sum(axis=1), STUDY.y)[0, 1] ** 2 for k in varies]
    np.testing.assert_allclose(single["chi2"], expected, rtol=0.01, atol=1e-6)
    share = g[varies].mean(axis=(1, 2))
    assert (single["allele"].to_numpy() == np.where(share < 0.5, "G", "A"))[share != 0.5].all()


def test_a_chosen_seed_is_recorded_and_repeats_the_run():
    first, second = STUDY.scan(seed=None), STUDY.scan(seed=None)
    assert first.settings["seed"] != second.settings["seed"]
    assert_identical(first, STUDY.scan(seed=first.settings["seed"]))


def test_people_without_a_value_are_left_out_and_counted():
    y, age = STUDY.y.astype(object), np.random.default_rng(0).normal(size=120)
    site = np.array(["a", "b"] * 60, object)
    y[0], y[70], age[5], site[100] = None, np.nan, np.nan, None
    keep = ~np.isin(np.arange(120), [0, 70, 5, 100])
    result = replace(STUDY, y=y).scan(covariates=age, strata=site)
    complete = replace(STUDY, g=STUDY.g[:, keep], y=STUDY.y[keep]).scan(covariates=age[keep], strata=site[keep])
    assert_identical(result, complete)
    assert [result.settings[name] for name in ("people", "cases", "people_dropped")] == [116, 58, 4]


@pytest.mark.parametrize("y", [STUDY.y + 1, STUDY.y * 1.0, STUDY.y.tolist(), pl.Series(STUDY.y)], ids=type)
def test_status_is_read_in_every_plain_form(y):
    assert_identical(replace(STUDY, y=y).scan("lod"), STUDY.scan("lod"))


def test_scikit_allel_arrays_keep_their_mask_and_phase():
    g = allel.GenotypeArray(STUDY.g)
    g.mask = np.random.default_rng(0).random(g.shape[:2]) < 0.1
    g.is_phased = np.ones(g.shape[:2], bool)
    plain = replace(STUDY, g=np.where(g.mask[..., None], -1, STUDY.g))
    assert_identical(replace(STUDY, g=g).scan("lod"), plain.scan("lod", phased=True))
    assert not plain.scan("lod").table.equals(plain.scan("lod", phased=True).table)
    assert_identical(replace(STUDY, g=allel.GenotypeDaskArray(STUDY.g, chunks=(7, 50, 2))).scan(), STUDY.scan())


def test_every_form_of_a_map_gives_the_same_scan():
    doubled = STUDY.scan(cm=ra.GeneticMap.constant(2))
    np.testing.assert_allclose(doubled.table["cm"], doubled.table["pos"] * 2e-6)
    for cm in (STUDY.pos * 2e-6, {"1": ra.GeneticMap.constant(2)}):
        np.testing.assert_allclose(STUDY.scan(cm=cm, at=doubled.table["pos"]).table["lod"], doubled.table["lod"])
    assert_identical(STUDY.scan(cm=np.zeros(60)), STUDY.scan())


@pytest.mark.parametrize("method", METHODS)
def test_given_positions_are_scored_in_order_even_beyond_the_markers(method):
    full = STUDY.scan(method, fine_map=False).table
    table = STUDY.scan(method, at=[5_000_000, full["pos"][9], 1, full["pos"][9]]).table
    assert table["pos"].to_list() == [1, full["pos"][9], 5_000_000]
    assert table["lod"].is_finite().all()
    assert table["lod", "p_pointwise"].row(1) == pytest.approx(full["lod", "p_pointwise"].row(9))


@pytest.mark.parametrize("method", METHODS)
def test_a_contig_of_one_marker_is_scanned(method):
    chrom = np.array(["1"] * 59 + ["scaffold.7"])
    assert STUDY.scan(method, chrom=chrom).table["chrom"].unique(maintain_order=True).to_list() == ["1", "scaffold.7"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("call", [0, -1], ids=["monomorphic", "missing"])
def test_markers_without_information_are_refused(method, call):
    with pytest.raises(ra.InputError, match="no marker is left"):
        replace(STUDY, g=np.full_like(STUDY.g, call)).scan(method)


TWO = ["1"] * 30 + ["2"] * 30
MISTAKES = [
    ({"y": np.zeros(120)}, "no cases"),
    ({"y": STUDY.y[:-1]}, "119 values, but the genotypes have 120"),
    ({"y": np.r_[-9, np.linspace(-8, 8, 119)]}, "-9"),
    ({"y": np.r_[-1, STUDY.y[1:]]}, "holds -1, .* look like codes"),
    ({"y": np.r_[-999, np.linspace(150, 190, 119)]}, "holds -999"),
    ({"y": None}, "Give genotypes, positions and a trait"),
    ({"pos": STUDY.pos[::-1]}, "not sorted: .* at index 1"),
    ({"pos": STUDY.pos[:-1]}, "59 positions"),
    ({"pos": np.arange(60)}, "count from 1"),
    ({"pos": STUDY.pos + 0.5}, "whole numbers"),
    ({"g": STUDY.g[:0], "pos": []}, "no variants"),
    ({"chrom": TWO, "at": [5]}, "by contig"),
    ({"chrom": TWO, "at": {"3": [5]}}, r"present \(1, 2\)"),
    ({"chrom": TWO, "cm": {"1": ra.GeneticMap.constant()}}, "no GeneticMap for contig 2"),
    ({"at": []}, "at least one"),
    ({"at": [np.nan]}, "nan"),
    ({"cm": np.arange(3)}, "each of the 60 variants"),
    ({"samples": ["a"] * 120}, "repeated"),
    ({"method": "best"}, "founder, clod, lod, plod"),
    ({"method": "founder", "window": 5}, "takes no window"),
    ({"method": "founder", "allele_frequency": np.full(60, 0.5)}, "takes no allele_frequency"),
    ({"method": "lod", "model": MODEL, "window": 50}, "limit"),
    ({"model": {"generations": 5}}, "must be a Model"),
    ({"permutations": -1}, "0 or more"),
    ({"permutations": 10**9}, "limit is 10,000,000"),
    ({"permutations": 0, "refine": 1000}, "at least one permutation"),
    ({"seed": 1.5}, "whole number"),
    ({"threads": 0}, "1 or more"),
    ({"condition": "rs1"}, "no marker 'rs1'"),
    ({"condition": np.arange(120)}, "copies from 0 to 2"),
]


@pytest.mark.parametrize(("change", "message"), MISTAKES, ids=[message for _, message in MISTAKES])
def test_mistakes_are_named(change, message):
    with pytest.raises(ra.InputError, match=message):
        ra.scan(**{"g": STUDY.g, "pos": STUDY.pos, "y": STUDY.y, "method": "clod"} | change)


def test_progress_runs_to_its_total_with_blas_held_to_one_thread():
    def blas():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    STUDY.scan()
    with threadpool_limits(2):
        before = blas()
        STUDY.scan(chrom=TWO, threads=2, fine_map=False, progress=lambda *report: seen.append((*report, blas() <= {1})))
        assert blas() == before
    assert seen == [(done, len(seen) - 1, "Scanning", True) for done in range(len(seen))]


def test_a_result_shows_its_peaks_and_keeps_names_as_text():
    result = STUDY.scan(chrom="<b>1")
    for shown in (repr(result), result._repr_html_()):
        assert "120: 60 cases, 60 controls" in shown
        assert f"{result.peaks['pos'][0]:,}" in shown
    assert "&lt;b&gt;1" in result._repr_html_()
    assert "<b>" not in result._repr_html_()


def test_males_coded_as_homozygous_on_x_need_their_sex():
    g, male = STUDY.g.copy(), np.arange(120) % 2 == 0
    g[:, male, 1] = g[:, male, 0]
    options = {"chrom": "X", "method": "clod", "permutations": 0}
    with pytest.raises(ra.InputError, match="homozygous throughout X"):
        ra.scan(g, STUDY.pos, STUDY.y, **options)
    assert ra.scan(g, STUDY.pos, STUDY.y, strata=male, **options).peaks["chrom"][0] == "X"
    assert ra.scan(g, STUDY.pos, STUDY.y, covariates=male, **options).peaks["chrom"][0] == "X"
    with pytest.raises(ra.InputError, match="homozygous throughout X"):
        ra.scan(g, STUDY.pos, STUDY.y, covariates=np.arange(120.0), **options)


@pytest.mark.parametrize(("per_mb", "warns"), [(0.01, True), (1, False), (1e6, True)])
def test_a_map_in_other_units_is_pointed_out(per_mb, warns, caplog):
    pos = np.linspace(1, 2e6, len(STUDY.pos)).astype(int)
    ra.scan(STUDY.g, pos, STUDY.y, cm=pos / 1e6 * per_mb, method="clod", permutations=0)
    assert ("should be in centimorgans" in caplog.text) == warns


def test_a_small_score_is_not_shown_as_zero():
    result = STUDY.scan("plod", permutations=0)
    assert "0.00199" in str(replace(result, peaks=result.peaks.with_columns(lod=0.001988)))
