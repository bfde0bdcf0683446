import json

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from tests.support import ROOT

VCF, SHEET, MAP = (str(ROOT / "data" / f"example.{ending}") for ending in ("vcf.gz", "pheno.tsv", "map.gz"))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scan")
    result = ra.scan(ra.read_study(VCF, SHEET, map=MAP), permutations=0, threads=1)
    ra.export.write_results(result, folder / "first", figures=False)
    assert run(["founder", str(folder / "first"), "--peak", "1", "--out", str(folder / "founder.json")]) == 0
    assert ra.Founder.load(folder / "founder.json") == ra.Founder.from_result(result)
    return folder / "founder.json"


def table(path):
    return pl.read_csv(path, separator="\t")


def test_the_command_gives_the_librarys_result(saved, tmp_path, capsys):
    options = ["--pheno", SHEET, "--strata", "batch", "--permutations", "99", "--seed", "3"]
    assert run(["replicate", str(saved), VCF, *options, "--out", str(tmp_path / "r")]) == 0
    shown = capsys.readouterr()
    assert ("p = 0.01 from 99" in shown.out, shown.err) == (True, "")
    result = ra.replicate(saved, ra.read_study(VCF, SHEET, strata="batch"), permutations=99, seed=3)
    assert_frame_equal(table(tmp_path / "r.replication.carriers.tsv"), result.carriers)
    assert table(tmp_path / "r.replication.tsv")["z"].item() == result.summary["z"].item()
    assert len(table(tmp_path / "r.replication.markers.tsv")) == len(result.founder.markers)
    record = json.loads((tmp_path / "r.replication.json").read_text())
    assert (record["format_version"], record["settings"]["seed"]) == (1, 3)


def test_carriers_need_no_phenotype(saved, tmp_path, capsys):
    (tmp_path / "remove.txt").write_text("HG00096\n")
    command = ["replicate", str(saved), VCF, "--remove", str(tmp_path / "remove.txt"), "--out", str(tmp_path / "r")]
    assert run(command) == 1
    assert "--no-pheno" in capsys.readouterr().err
    assert run([*command, "--no-pheno", "--pheno", SHEET]) == 1
    assert run([*command, "--no-pheno"]) == 0
    carriers = ra.replicate(saved, ra.read_study(VCF, SHEET, remove=["HG00096"]), permutations=0).carriers
    assert_frame_equal(table(tmp_path / "r.replication.carriers.tsv").drop("phenotype"), carriers.drop("phenotype"))
    assert "trait" not in json.loads((tmp_path / "r.replication.json").read_text())["audit"]


@pytest.mark.parametrize("shift", [1234, 50_000_000])
def test_another_build_is_named_and_leaves_nothing(saved, tmp_path, capsys, shift):
    record = json.loads(saved.read_text())
    for entry in (record, *record["markers"]):
        entry.update({name: entry[name] + shift for name in ("pos", "ci_start", "ci_end") if name in entry})
    (tmp_path / "moved.json").write_text(json.dumps(record))
    assert run(["replicate", str(tmp_path / "moved.json"), VCF, "--pheno", SHEET, "-o", str(tmp_path / "r")]) == 1
    assert "build may differ" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["moved.json"]


def test_no_input_is_overwritten(saved, tmp_path, capsys):
    first = saved.with_name("first")
    for prefix in (first, f"{first}.peaks.tsv"):
        assert run(["founder", str(prefix), "--out", f"{first}.run.json"]) == 1
    copy = ra.Founder.load(saved).save(tmp_path / "r.replication.json")
    assert run(["replicate", str(copy), VCF, "--pheno", SHEET, "--out", str(tmp_path / "r")]) == 1
    assert capsys.readouterr().err.count("would be overwritten") == 3
