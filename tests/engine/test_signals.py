"""Which peaks are listed, their refinement, conditioning, and the X chromosome."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import allel_retroarg as ra
from allel_retroarg.engine import peaks, refine
from allel_retroarg.model.genotypes import ABSENT
from tests.engine.studies import METHODS, assert_identical, make_study

defaults = pytest.mark.parametrize("method", ["founder", "clod"])
LOCI = [("1", 400_000), ("3", 500_000)]
GENOME = make_study(2, people=300, markers=90, contigs=("1", "2", "3"), loci=LOCI)


@defaults
def test_each_planted_locus_gives_one_peak_near_it(method):
    found = GENOME.scan(method).peaks
    assert found["peak"].to_list() == [1, 2]
    assert found["lod"].is_sorted(descending=True)
    for peak, (chrom, bp) in zip(found.sort("chrom").iter_rows(named=True), LOCI, strict=True):
        assert peak["chrom"] == chrom
        assert peak["ci_start"] <= peak["pos"] <= peak["ci_end"]
        assert abs(peak["pos"] - bp) < 200_000


def test_the_low_curve_of_plod_still_points_to_its_top():
    peak = (
        make_study(1, people=200, markers=90, loci=[("1", 200_000)], carriers=0.5).scan("plod").peaks.row(0, named=True)
    )
    assert peak["lod"] < 0.5
    assert abs(peak["pos"] - peak["top_pos"]) < 100_000


@defaults
def test_distant_loci_on_one_contig_give_a_peak_each_however_scheduled(method):
    loci = [("1", 2_000_000), ("1", 14_000_000)]
    study = make_study(2, people=200, markers=640, loci=loci, spacing=25_000, carriers=0.4)
    result = study.scan(method)
    np.testing.assert_allclose(result.peaks["pos"].sort(), [bp for _, bp in loci], atol=400_000)
    assert_identical(result, study.scan(method, threads=2))


@pytest.mark.parametrize("method", METHODS)
def test_the_highest_peak_is_listed_even_if_it_means_nothing(method):
    result = make_study(3, contigs=("1", "2")).scan(method)
    assert result.p_value > 0.05
    assert result.peaks["p_adjusted"].to_list() == [result.p_value]


def test_the_number_of_stretches_is_bounded(monkeypatch, caplog):
    monkeypatch.setattr(peaks, "MOST_STRETCHES", 1)
    result = GENOME.scan()
    assert result.peaks["lod"].to_list() == [result.table["lod"].max()]
    assert "Only the 1 highest" in caplog.text


def test_skipping_the_fine_pass_changes_no_p_value():
    quick, full = GENOME.scan("founder", fine_map=False), GENOME.scan("founder")
    assert quick.table.equals(full.table)
    assert quick.peaks["chrom"].equals(full.peaks["chrom"])
    assert quick.carriers.is_empty()
    with pytest.raises(ra.InputError, match="no carriers"):
        quick.copies(1)


@pytest.mark.parametrize("method", METHODS)
def test_a_refined_p_value_is_that_of_a_longer_run(method, monkeypatch):
    monkeypatch.setattr(refine, "BATCH_LABELS", 120 * 700)
    study = make_study(4, loci=[("1", 300_000)], carriers=0.1)
    refined = study.scan(method, permutations=20, refine=2000, threads=2, fine_map=False)
    peak = refined.peaks.row(0, named=True)
    assert peak["relabellings"] in (200, 2000)
    longer = study.scan(method, permutations=peak["relabellings"], fine_map=False).table
    p = longer.filter(pos=peak["top_pos"])["p_pointwise"].item()
    assert peak["p_pointwise"] == p
    assert peak["p_pointwise_se"] == pytest.approx(np.sqrt(p * (1 - p) / peak["relabellings"]))
    assert refined.table.equals(study.scan(method, permutations=20, fine_map=False).table)


def test_refinement_stops_early_at_a_weak_peak_and_at_the_ceiling_at_a_strong_one():
    assert make_study(3, markers=8).scan(refine=10**9).peaks["relabellings"][0] < 10**5
    strong = GENOME.scan(refine=5000).peaks
    assert strong["relabellings", "p_pointwise"].rows() == [(5000, 1 / 5001)] * 2


def significant_contigs(result):
    return result.peaks.filter(pl.col("p_adjusted") <= 0.05)["chrom"].to_list()


@defaults
def test_conditioning_on_a_typed_mutation_removes_its_peak_alone(method):
    g, row = GENOME.g.copy(), int(np.searchsorted(GENOME.pos[:90], 400_000))
    g[row] = np.stack([GENOME.copies[0] > 1, GENOME.copies[0] > 0], axis=1)
    study, ids = replace(GENOME, g=g), [f"rs{k}" for k in range(len(g))]
    by_id = study.scan(method, ids=ids, condition=f"rs{row}")
    assert significant_contigs(by_id) == ["3"]
    assert by_id.settings["condition"] == [f"rs{row}"]
    for same in (
        {"condition": f"chr1:{study.pos[row]:,}"},
        {"condition": study.copies[0]},
        {"strata": study.copies[0]},
    ):
        assert_identical(by_id, study.scan(method, ids=ids, **same))
    assert significant_contigs(study.scan(method, condition=[f"1:{study.pos[row]}", study.copies[1]])) == []


def test_conditioning_on_a_peak_removes_that_peak():
    first = GENOME.scan("founder")
    second = GENOME.scan("founder", condition=first.copies(1).reverse())
    assert significant_contigs(second) == [first.peaks["chrom"][1]]
    with pytest.raises(ra.InputError, match="numbered from 1 to 2"):
        first.copies(3)
    with pytest.raises(ra.InputError, match="not known for 1 of the 300"):
        GENOME.scan("founder", condition=first.copies(1)[1:])


def sex_tied_to_status(padding=ABSENT):
    """Four in five cases are male, and one in five controls. X's first 15 markers are pseudo-autosomal."""
    study = make_study(5, people=200, contigs=("1", "X"))
    male = (np.arange(200) % 5 == 0) != study.y
    sex_linked = np.arange(120) >= 75
    study.g[..., 1][np.ix_(sex_linked, male)] = padding
    return study, male, sex_linked


@pytest.mark.parametrize("method", METHODS)
def test_ploidy_is_a_stratum_only_where_it_differs(method):
    study, male, sex_linked = sex_tied_to_status()
    table = study.scan(method, sex_linked=sex_linked).table
    alone = {
        name: replace(study, g=study.g[rows], pos=study.pos[rows], chrom=study.chrom[rows])
        .scan(method, **options)
        .table
        for name, rows, options in (
            ("autosome", slice(60), {}),
            ("pseudo-autosomal", slice(60, 75), {"sex_linked": False}),
            ("sex-linked", slice(75, 120), {"strata": male}),
        )
    }
    for part in alone.values():
        part = part.filter(pl.col("pos").is_between(part["pos"][1], part["pos"][-2]))[
            "chrom", "pos", "lod", "p_pointwise"
        ]
        assert len(table.join(part, on=part.columns)) == len(part) > 0


@pytest.mark.parametrize("padding", [ABSENT, -1], ids=["haploid", "half calls"])
@defaults
def test_sex_tied_to_status_makes_no_peak_on_x(method, padding):
    study, _, sex_linked = sex_tied_to_status(padding)
    assert study.contig("X").scan(method, sex_linked=sex_linked[60:]).p_value > 0.05


def test_inflation_shows_population_structure_and_its_cure():
    contigs = tuple("abcdef")
    one, two = (make_study(seed, people=100, markers=100, contigs=contigs, spacing=200_000) for seed in (6, 7))
    population = np.arange(200) < 100
    y = np.random.default_rng(0).random(200) < np.where(population, 0.75, 0.25)
    mixed = replace(one, g=np.concatenate([one.g, two.g], axis=1), y=y)
    plain, found = (mixed.scan(kinship=kinship).settings["inflation"] for kinship in (False, True))
    assert (plain["scan"] or plain["scan_above"]) > 2 and plain["single_marker"] > 2 and found["unadjusted"] > 2
    for cured in (found, mixed.scan(strata=population, kinship=False).settings["inflation"]):
        np.testing.assert_allclose([cured["scan"], cured["single_marker"]], 1, atol=0.3)
    assert mixed.contig("a").scan(kinship=False).settings["inflation"]["single_marker"] > 2


def test_an_inflation_past_the_relabellings_is_a_bound():
    result = make_study(1, people=300, markers=30, loci=[("1", 150_000)], carriers=0.6).scan("founder")
    inflation = result.settings["inflation"]
    assert inflation["scan"] is None and inflation["scan_above"] > 10 and "over 15 for the scan" in repr(result)
