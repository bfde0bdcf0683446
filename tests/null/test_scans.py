"""What the default null does for a scan."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from distributed import Client
from polars.testing import assert_frame_equal

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from allel_retroarg.null.account import caution
from allel_retroarg.null.fit import fit_null
from tests.engine.studies import METHODS, Arrays, assert_identical, write_files
from tests.null.genomes import genome
from tests.support import ROOT

SIBS = genome(1, contigs=5, markers=120)
AFFECTED = SIBS.family % 5 == 0  # whole families, with no genetic cause
OPTIONS = {"permutations": 99, "seed": 1, "threads": 1}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sibs")
    write_files(Arrays(SIBS.g, SIBS.pos, AFFECTED, SIBS.chrom, []), folder)
    size = SIBS.heritable(np.random.default_rng(1))
    sheet = pl.read_csv(folder / "sheet.csv").with_columns(size=size, some=np.where(np.arange(160) % 9, size, np.nan))
    sheet.fill_nan(None).write_csv(folder / "traits.csv")
    return folder


@pytest.fixture(scope="module")
def whole(files):
    return ra.scan(ra.read_study(files / "study.bed", pheno=files / "sheet.csv"), **OPTIONS)


def test_affected_families_give_no_false_peak(whole):
    plain = SIBS.scan(AFFECTED, kinship=False)
    assert plain.p_value < 0.01 and plain.single_marker["p_adjusted"].min() < 0.01
    assert whole.p_value > 0.05 and whole.single_marker["p_adjusted"].min() > 0.05
    inflation = whole.settings["inflation"]
    assert inflation["unadjusted"] > 1.8 and 0.6 < inflation["single_marker"] < 1.3
    assert "Kinship was turned off" in repr(plain) and caution(whole.settings) is None
    assert whole.samples["family"].n_unique() > 25


def test_hidden_populations_on_one_chromosome_give_no_false_peak():
    people = genome(3, families=200, siblings=1, contigs=1, markers=400, populations=2)
    y = np.random.default_rng(3).random(200) < 0.2 + 0.6 * people.population
    assert people.scan(y, kinship=False).p_value < 0.01
    adjusted = people.scan(y)
    assert adjusted.p_value > 0.05 and "too short to judge relatedness" in repr(adjusted)


def test_a_true_locus_in_families_is_kept_and_tested():
    copies = SIBS.g[300].sum(axis=1)
    result = SIBS.scan(1.3 * copies + SIBS.heritable(np.random.default_rng(2), 0.4), fine_map=True)
    peak = result.peaks.row(0, named=True)
    assert (peak["chrom"], peak["best_marker_pos"], peak["p_adjusted"]) == ("3", SIBS.pos[300], 0.005)
    assert peak["family_size"] >= 2 and peak["p_without_family"] <= 0.05
    assert peak["lod_without_marker"] < peak["lod"] and peak["p_extrapolated"] < 1e-3


def test_a_job_array_merges_to_the_whole_run(files, whole):
    studies = [ra.read_study(files / "study.bed", pheno=files / "sheet.csv", region=name) for name in "12345"]
    merged = ra.merge([ra.scan(study, **OPTIONS) for study in studies])
    assert_identical(whole, merged)
    assert merged.settings["null"] == whole.settings["null"] and whole.settings["null"]["blocks"] > 30


def test_threads_dask_and_a_checkpoint_change_nothing(files, whole, tmp_path):
    study = ra.read_study(files / "study.bed", pheno=files / "sheet.csv")
    assert_identical(whole, ra.scan(study, **OPTIONS | {"threads": 3, "checkpoint": tmp_path}))
    assert_identical(whole, ra.scan(study, **OPTIONS | {"checkpoint": tmp_path}))
    with Client(processes=False, host="127.0.0.1", protocol="tcp", dashboard_address=None) as client:
        assert_identical(whole, ra.scan(study, **OPTIONS, scheduler=client))


def test_the_seed_and_ref_change_no_score(whole):
    other = replace(SIBS, g=np.sort(1 - SIBS.g)).scan(AFFECTED, seed=2, permutations=20)
    assert other.table["lod"].equals(whole.table["lod"])
    np.testing.assert_allclose(other.single_marker["chi2"], whole.single_marker["chi2"], rtol=1e-6)


@pytest.mark.parametrize("method", ["clod", "lod", "plod"])
def test_window_methods_take_the_same_null(method):
    small = genome(1, families=20, contigs=4, markers=60)
    options = {"method": method, **METHODS[method], "window": 2, "permutations": 39}
    y = small.family % 4 == 0
    related, plain = small.scan(y, **options), small.scan(y, kinship=False, **options)
    assert related.settings["null"]["share"] > 0.5 and related.maxima.mean() > plain.maxima.mean()


def test_several_traits_in_one_pass(files, whole):
    read = {"genotypes": files / "study.bed", "pheno": files / "traits.csv"}
    results = ra.scan(ra.read_study(**read, trait=["status", "size", "some"]), **OPTIONS)
    assert_identical(results["status"], whole)
    assert_identical(results["size"], ra.scan(ra.read_study(**read, trait="size"), **OPTIONS))
    alone = ra.scan(ra.read_study(**read, trait="some"), **OPTIONS)
    assert_frame_equal(results["some"].samples["sample", "phenotype"], alone.samples["sample", "phenotype"])
    assert np.corrcoef(results["some"].single_marker["chi2"], alone.single_marker["chi2"])[0, 1] > 0.98


def test_the_command_writes_each_trait(files, tmp_path):
    inputs = [str(files / "study.bed"), "--pheno", str(files / "traits.csv"), "--trait", "status", "--trait", "size"]
    assert run(["scan", *inputs, "--permutations", "19", "--no-figures", "-q", "--out", str(tmp_path / "run")]) == 0
    kinds = [ra.export.read_results(tmp_path / f"run.{name}").settings["trait_kind"] for name in ("status", "size")]
    assert kinds == ["binary", "quantitative"]


def test_a_locus_in_a_breed_casts_no_second_peak():
    study = ra.read_study(ROOT / "data/breed.vcf.gz", pheno=ROOT / "data/breed.pheno.tsv", cm_per_mb=1)
    (peak,) = ra.scan(study, seed=1).peaks.to_dicts()
    assert peak["chrom"] == "1" and peak["ci_start"] < 51_452_308 < peak["ci_end"] and peak["p_without_family"] < 0.05


def test_a_trait_that_is_ancestry_has_no_peak():
    people = genome(3, families=100, siblings=1, contigs=1, markers=400, populations=2)
    result = people.scan(people.population, fine_map=True)
    assert result.p_value == 1 and "Ancestry determines the trait" in repr(result)


def test_scaffolds_of_one_marker_make_a_genome():
    scaffolds = replace(SIBS, chrom=np.arange(len(SIBS.pos)).astype(str))
    account = fit_null(scaffolds.study(AFFECTED), 0, 1).account
    assert account["basis"] == "genome" and account["share"] > 0.5
