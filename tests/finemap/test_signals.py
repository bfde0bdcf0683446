"""The mode, the blind copies, typed mutations, wide gaps, adjustment, and the pass alone."""

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from tests.founder.checks import assert_consistent
from tests.founder.studies import case_control, plant, scan
from tests.support import ROOT

EXAMPLE = {"pheno": ROOT / "data/example.pheno.tsv", "map": ROOT / "data/example.map.gz"}


def mendelian(mode, seed=1):
    study = plant(np.random.default_rng(seed), np.where(np.arange(200) < 30, 1 if mode == "recessive" else 0.5, 0.08))
    return study, study.copies >= (2 if mode == "recessive" else 1)


@pytest.mark.parametrize("mode", ["recessive", "dominant"])
@pytest.mark.parametrize("seed", [1, 2])
def test_full_penetrance_is_not_called_additive(mode, seed):
    study, y = mendelian(mode, seed)
    result = scan(study.unphased, study.pos, y, alleles=[["A", "G"]] * len(study.pos))
    peak = result.peaks.row(0, named=True)
    assert (peak["mode"], ra.Founder.from_result(result).mode) == (mode, mode)
    counts = np.array([[peak[f"{group}_with_{k}"] for k in range(3)] for group in ("cases", "controls")])
    assert np.abs(counts - [np.bincount(study.copies[who], minlength=3) for who in (y, ~y)]).max() <= 5
    if mode == "recessive":
        start, end = peak["homozygous_start"], peak["homozygous_end"]
        calls = study.g[(study.pos >= start) & (study.pos <= end)][:, result.carriers.filter(peak=1)["p2"] > 0.9]
        assert start - 30_000 < study.locus < end + 30_000 and (calls[..., 0] == calls[..., 1]).all()
    else:
        assert peak["homozygous_start"] is None


def test_a_mode_needs_no_frequency():
    study, y = mendelian("recessive")
    found = {mode: scan(study.unphased, study.pos, y, model=ra.Model(mode=mode)) for mode in ("recessive", "dominant")}
    assert [result.peaks.select("mode", "mode_probability").row(0) for result in found.values()] == [
        *(("recessive", 1), ("dominant", 1))
    ]
    assert found["recessive"].peaks["lod"][0] > found["dominant"].peaks["lod"][0]
    with pytest.raises(ra.InputError, match="mode must be one of"):
        ra.Model(mode="both")
    with pytest.raises(ra.InputError, match="has its own mode"):
        ra.Model(0.1, (0, 0, 1), mode="dominant")
    with pytest.raises(ra.InputError, match="Only the founder scan"):
        scan(study.unphased, study.pos, y, method="clod", model=ra.Model(mode="recessive"))


def test_blind_copies_are_unrelated_to_a_shuffled_trait():
    (study, y), z = case_control(1, 200, markers=80), []
    for seed in range(40):
        shuffled = np.random.default_rng(seed).permutation(y)
        copies = scan(study.unphased, study.pos, shuffled).carriers.filter(peak=1)["copies_blind"]
        z.append(np.corrcoef(copies, shuffled)[0, 1] * np.sqrt(len(y)))
    assert abs(np.mean(z)) < 0.4 and 0.7 < np.std(z) < 1.3


def test_a_typed_mutation_is_named():
    study, y = case_control(1, 400, age=1500, in_cases=0.4, in_controls=0.15)
    row = np.searchsorted(study.pos, study.locus)
    g, pos = np.insert(study.unphased, row, np.sort(study.mutated), 0), np.insert(study.pos, row, study.locus)
    peak = scan(g, pos, y, ids=[f"rs{k}" for k in range(len(pos))]).peaks.row(0, named=True)
    assert (peak["pos"], peak["lead_marker"]) == (study.locus, f"rs{row}")
    assert peak["lead_marker_probability"] > 0.25


@pytest.mark.parametrize("options", [{}, {"fine_map": False}, {"method": "clod"}])
def test_the_estimate_stays_out_of_a_wide_gap(options):
    study, y = case_control(1, 300, in_cases=0.15)
    kept = np.arange(len(study.pos)) % 3 == 0
    g, beyond = study.unphased, study.pos > study.locus + 60_000
    g[beyond] = np.random.default_rng(1).permutation(g[beyond], axis=1)
    pos = (study.pos + 6_000_000 * beyond)[kept]
    assert abs(scan(g[kept], pos, y, **options).peaks["pos"][0] - study.locus) < 300_000


def test_covariates_that_absorb_the_mutation_do_not_harm_the_calls():
    study, y = case_control(1, 400, in_cases=0.3)
    components = np.random.default_rng(1).normal(size=(400, 10)) + 0.5 * study.copies[:, None]
    called = scan(study.unphased, study.pos, y, covariates=components).carriers.filter(peak=1)["probability"] >= 0.5
    assert (study.copies[called] == 0).sum() <= 5 and called.to_numpy()[study.copies > 0].mean() > 0.85


def test_the_pass_alone_finds_what_the_scan_does(tmp_path):
    study = ra.read_study(ROOT / "data/example.vcf.gz", **EXAMPLE)
    result = ra.fine_map(study, ("chr20", 2_700_000, 3_200_000), threads=1)
    assert_consistent(result)
    peak = result.peaks.row(0, named=True)
    assert peak["ci_start"] < 2_934_940 < peak["ci_end"] and peak["p_adjusted"] is None
    assert result.table["pos"].is_between(2_700_000, 3_200_000).all()
    files = [f"--{name}={path}" for name, path in EXAMPLE.items()]
    region = ["--region", "20:2,700,000-3,200,000", "--no-figures", "-q", "--out", str(tmp_path / "x")]
    assert not run(["finemap", str(ROOT / "data/example.vcf.gz"), *files, *region])
    assert ra.export.read_results(tmp_path / "x").peaks.equals(result.peaks)
    with pytest.raises(ra.InputError, match="no marker in 20:9000000"):
        ra.fine_map(study, "20:9000000-9100000")
    with pytest.raises(ra.InputError, match="takes a Study"):
        ra.fine_map(np.zeros((3, 3, 2)))
