"""What the released commit saved still opens, and what its docs showed still runs."""

import json
import shutil

import polars as pl
import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from tests.support import ROOT

RELEASED = ROOT / "tests/data/released/737d15f"
TABLES = {"table": "scan", **{name: name for name in ("peaks", "carriers", "founders", "single_marker")}}


@pytest.fixture
def saved(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "old") / "saved"


def test_results_are_read_whole(saved):
    result, record = ra.export.read_results(saved), json.loads((RELEASED / "saved.run.json").read_text())
    for field, name in TABLES.items():
        plain = pl.read_csv(
            RELEASED / f"saved.{name}.tsv",
            separator="\t",
            schema_overrides={"chrom": pl.String},
            infer_schema_length=None,
        )
        assert getattr(result, field).to_dicts() == plain.to_dicts()
    assert (result.settings, result.audit, result.p_value) == (record["settings"], record["audit"], 0.01)
    assert len(result.maxima) == 99 and "2,915,197" in repr(result) and result.copies(1).height == 503


def test_results_are_redrawn_and_saved_again(saved):
    assert run(["report", str(saved)]) == 0
    assert "2,915,197" in saved.with_suffix(".html").read_text("utf-8")
    for ending in ("peaks.bed", "carriers.bed", "lod.bedgraph", "peaks.tsv"):
        assert saved.with_suffix(f".{ending}").read_bytes() == (RELEASED / f"saved.{ending}").read_bytes()
    result = ra.export.read_results(saved)
    ra.export.write_results(result, saved)
    assert ra.export.read_results(saved).peaks.equals(result.peaks)


def test_the_founder_replicates(saved):
    study = ra.read_study(ROOT / "data/example.vcf.gz", pheno=ROOT / "data/example.pheno.tsv")
    for founder in (ra.Founder.load(RELEASED / "founder.json"), ra.Founder.from_result(ra.export.read_results(saved))):
        found = ra.replicate(founder, study, permutations=999, seed=1)
        assert found.p_value < 0.005 and 20 <= (found.carriers["probability"] >= 0.5).sum() <= 45
