"""Peaks, carriers and founders against the truth of planted studies, on odd inputs, and at real loci."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import allel_retroarg as ra
from tests.founder.checks import assert_consistent
from tests.founder.studies import ABSENT, MISSING, case_control, odd_study, plant, population, scan
from tests.support import OUTSIDE, needs_outside

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

KINDS = ("binary", "missing", "raising", "lowering", "ordinal", "pairs", "X", "haploid")


@cache
def mapped(kind, seed=1):
    """A planted study, each person's true copies, the trait, and the scan."""
    rng, options = np.random.default_rng(seed + 100), {}
    study, y = case_control(seed, 400)
    if kind in ("raising", "lowering", "ordinal"):
        study = plant(rng, np.full(400, 0.1))
        y = (-2 if kind == "lowering" else 2) * study.copies + rng.normal(size=400)
        y, options = (np.digitize(y, [0, 1, 2]), {"kind": "ordinal"}) if kind == "ordinal" else (y, {})
    g, copies = study.unphased, study.copies
    if kind == "missing":
        g[rng.random(g.shape[:2]) < 0.15] = MISSING
    elif kind == "pairs":
        options = {"strata": np.arange(400) % 200}
    elif kind == "haploid":
        g, copies = study.g[:, :, :1], study.mutated[:, 0].astype(int)
    elif kind == "X":
        g[:, ::2, 0], g[:, ::2, 1], copies[::2] = study.g[:, ::2, 0], ABSENT, study.mutated[::2, 0]
        options = {"chrom": "X"}
    return study, copies, y, scan(g, study.pos, y, alleles=[["A", "G"]] * len(g), **options)


@pytest.mark.parametrize("kind", KINDS)
def test_one_locus_gives_one_peak_at_it(kind):
    study, _, _, result = mapped(kind)
    assert_consistent(result)
    (peak,) = result.peaks.filter(pl.col("p_adjusted") <= 0.025).iter_rows(named=True)
    assert peak["ci_start"] - 20_000 <= study.locus <= peak["ci_end"] + 20_000
    assert peak["ci_end"] - peak["ci_start"] < 500_000 and not peak["at_edge"]
    assert peak["age_low"] < 150 < peak["age_high"]


@pytest.mark.parametrize("kind", KINDS)
def test_carriers_and_their_effect(kind):
    _, copies, y, result = mapped(kind)
    carriers, peak = result.carriers.filter(peak=1), result.peaks.row(0, named=True)
    for column in ("probability", "probability_blind"):
        called = carriers[column].to_numpy() >= 0.5
        assert (copies[called] > 0).mean() > 0.8 and called[copies > 0].mean() > 0.8
    chromosomes = {"X": 600, "haploid": 400}.get(kind, 800)
    assert peak["frequency_low"] < copies.sum() / chromosomes < peak["frequency_high"]
    assert peak["effect_high"] < 0 if kind == "lowering" else peak["effect_low"] > 0
    if y.dtype == bool:
        assert peak["frequency_cases_low"] < 2 * copies[y].sum() / chromosomes < peak["frequency_cases_high"]
        assert peak["odds_ratio"] == pytest.approx(np.exp(peak["effect"]))
    else:
        assert peak["odds_ratio"] is None and peak["frequency_cases"] is None
    if kind in ("X", "haploid"):
        assert (carriers["p2"][::2] == 0).all()
    assert (peak["mode"] is None) == (kind == "haploid")
    ranked, likely = carriers["sequence_rank"].is_not_null().to_numpy(), carriers["probability"].to_numpy() >= 0.5
    listed, others = ranked & likely, ranked & ~likely
    assert others.sum() == 9 and (copies[others] == 0).mean() >= 0.75
    assert listed.sum() >= 3 and (copies[listed] > 0).mean() >= 0.8
    assert ((y[listed] < y.mean()) == (kind == "lowering")).all()


@pytest.mark.parametrize("kind", KINDS)
def test_segments_and_recombinants(kind):
    study, _, _, result = mapped(kind)
    sharers, estimate = result.carriers.filter(peak=1).drop_nulls("segment_start"), result.peaks["pos"][0]
    assert len(sharers) > 20
    assert (sharers["segment_start"] <= estimate).all() and (sharers["segment_end"] >= estimate).all()
    left, right = (sharers.filter(pl.col("recombinant").is_in([side, "both"])) for side in ("left", "right"))
    assert len(left) and left["segment_start"].min() >= sharers["segment_start"].median()
    assert len(right) and right["segment_end"].max() <= sharers["segment_end"].median()
    assert left["segment_start"].min() <= study.locus <= right["segment_end"].max()


def test_segments_are_the_inherited_ones():
    study, copies, _, result = mapped("binary")
    rows = result.carriers.filter(peak=1).with_row_index().filter(copies == 1).drop_nulls("segment_start")
    inherited = study.inherited.any(axis=2)[:, rows["index"]]
    ends = study.pos[inherited.argmax(axis=0)], study.pos[::-1][inherited[::-1].argmax(axis=0)]
    for column, truth in zip(("segment_start", "segment_end"), ends, strict=True):
        assert np.median(np.abs(rows[column].to_numpy() - truth)) < 50_000


@pytest.mark.parametrize("kind", KINDS)
def test_the_founder_has_the_true_letters(kind):
    study, _, _, result = mapped(kind)
    rows = result.founders.filter(pl.col("confidence") > 0.9, peak=1)
    truth = np.array(["A", "G"])[study.founder[np.searchsorted(study.pos, rows["pos"])]]
    assert len(rows) > 50 and (rows["allele"].to_numpy() == truth).mean() > 0.98


def test_nothing_depends_on_which_allele_is_ref():
    study, _, y, result = mapped("binary")
    swapped = np.random.default_rng(1).random(len(study.pos)) < 0.5
    g = np.where(swapped[:, None, None], 1 - study.unphased, study.unphased)
    other = scan(g, study.pos, y, alleles=[["G", "A"] if swap else ["A", "G"] for swap in swapped])
    for name in ("table", "peaks", "carriers", "founders"):
        assert getattr(other, name).equals(getattr(result, name))


def test_a_founder_of_markers_with_several_alleles():
    study, y = case_control(1, markers=80)
    rng = np.random.default_rng(1)
    second, founder = population(rng, 300, 80)[0], rng.integers(0, 2, 80).astype(np.int8)
    g = study.g + 2 * np.where(study.inherited, founder[:, None, None], second)
    result = scan(np.sort(g, axis=2), study.pos, y, alleles=[list("ACGT")] * 80)
    assert_consistent(result)
    rows = result.founders.filter(pl.col("confidence") > 0.9, peak=1)
    markers, truth = np.searchsorted(study.pos, rows["pos"]), study.founder + 2 * founder
    assert len(rows) > 40 and rows["pos"].is_unique().all()
    assert rows["allele"].to_list() == ["ACGT"[allele] for allele in truth[markers]]
    assert_allclose(rows["allele_frequency"], (g == truth[:, None, None]).mean(axis=(1, 2))[markers])


@pytest.mark.parametrize(
    ("mode", "means"), [("additive", (0, 2, 4)), ("dominant", (0, 3, 3)), ("recessive", (0, 0, 3))]
)
def test_the_mode_of_inheritance(mode, means):
    rng = np.random.default_rng(1)
    study = plant(rng, np.full(400, 0.3), 100)
    result = scan(study.unphased, study.pos, rng.normal(np.array(means)[study.copies]))
    assert result.peaks["mode"][0] == mode and len(result.peaks.filter(pl.col("p_adjusted") <= 0.025)) == 1


def test_two_loci_give_two_peaks():
    (one, y), (two, _) = case_control(1, 400, markers=120), case_control(2, 400, markers=120)
    result = scan(np.vstack([one.unphased, two.unphased]), np.r_[one.pos, two.pos + 1_200_000], y)
    assert_consistent(result)
    assert_allclose(np.sort(result.peaks["pos"]), [one.locus, two.locus + 1_200_000], atol=100_000)


def test_a_locus_past_the_last_marker_is_flagged():
    study, y = case_control(1, 400)
    before = study.pos < study.locus - 30_000
    assert scan(study.unphased[before], study.pos[before], y).peaks["at_edge"][0]


@pytest.mark.parametrize("oddity", ["flat map", "one position", "repeated positions", "map gap", "steep map"])
def test_a_strong_signal_on_an_odd_map(oddity):
    study, y = case_control(1, 200, markers=90)
    pos, cm = {
        "flat map": (study.pos, np.zeros(90)),
        "one position": (np.full(90, 5000), None),
        "repeated positions": (study.pos[np.arange(90) // 3 * 3], None),
        "map gap": (study.pos, study.pos / 1e6 + 300 * (np.arange(90) > 60)),
        "steep map": (study.pos, study.pos / 1e4),
    }[oddity]
    result = scan(study.unphased, pos, y, cm=cm)
    assert_consistent(result)
    assert result.p_value <= 0.05


@pytest.mark.parametrize("first", range(0, 200, 20))
def test_odd_small_studies(first):
    for seed in range(first, first + 20):
        g, pos, y, options = odd_study(seed)
        try:
            assert_consistent(scan(g, pos, y, **options))
        except ra.InputError as error:
            assert any(cause in str(error) for cause in ("determine the trait", "no marker is left", "pass kind="))


def real(folder, genotypes, sheet, genetic_map=None):
    folder = OUTSIDE / folder
    study = ra.read_study(folder / genotypes, folder / sheet, map=genetic_map and folder / genetic_map)
    result = ra.scan(study, seed=1, threads=1)
    assert_consistent(result)
    assert result.p_value <= 0.05
    return result.peaks.row(0, named=True)


@needs_outside
@pytest.mark.parametrize("form", ["paired_unphased", "paired_phased", "haploid"])
@pytest.mark.parametrize("genetic_map", [None, "cf.map"])
def test_cystic_fibrosis(form, genetic_map):
    peak = real("cf", f"cf.{form}.vcf.gz", f"cf.{form.split('_')[0]}.pheno.tsv", genetic_map)
    assert peak["ci_start"] <= 880_000 <= peak["ci_end"] and abs(peak["pos"] - 880_000) <= 100_000


@needs_outside
@pytest.mark.parametrize("genetic_map", [None, "genetic_map_GRCh37_chr2_LCT.txt"])
def test_lactase_persistence(genetic_map):
    peak = real("kg_lct", "LCT.hidden.vcf.gz", "LCT.pheno.tsv", genetic_map)
    assert peak["ci_start"] <= 136_608_646 <= peak["ci_end"]


@needs_outside
def test_crohns_disease():
    peak = real("crohn", "crohn.pseudocontrol.vcf.gz", "crohn.pseudocontrol.pheno.tsv")
    assert peak["frequency_cases"] > peak["frequency_controls"]
