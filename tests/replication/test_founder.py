import json
from dataclasses import replace

import polars as pl
import pytest

import allel_retroarg as ra
from tests.replication.cohorts import LOCUS, discovery, founder, halves


def test_a_founder_is_its_peak():
    peak, saved = discovery().peaks.row(0, named=True), founder()
    assert (saved.pos, saved.age, saved.frequency) == (peak["pos"], peak["age"], peak["frequency"])
    assert abs(saved.pos - LOCUS) < 100_000
    assert saved.direction == "raises"
    assert saved.frame()["allele"].to_list() == discovery().founders.filter(peak=1)["allele"].to_list()


def test_an_unsure_mode_is_tested_as_additive():
    def mode(probability):
        peaks = discovery().peaks.with_columns(mode_probability=probability).with_columns(mode=pl.lit("recessive"))
        return ra.Founder.from_result(replace(discovery(), peaks=peaks)).mode

    assert (mode(0.6), mode(0.95)) == ("additive", "recessive")


def test_a_peak_without_a_founder_is_refused():
    half = halves()[0]
    with pytest.raises(ra.InputError, match="no peak 9"):
        ra.Founder.from_result(discovery(), 9)
    with pytest.raises(ra.InputError, match="no founder haplotype"):
        ra.Founder.from_result(ra.scan(half.g, half.pos, half.y, permutations=0, fine_map=False, threads=1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_file_gives_back_the_same_value(tmp_path, encoding):
    saved = replace(founder(), chrom='é"1')
    path = saved.save(tmp_path / "founder.json")
    assert json.loads(path.read_text())["format_version"] == 1
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert {ra.Founder.load(path)} == {saved}


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda record: record.update(format_version=2), "format version 2"),
        (lambda record: record.update(format_version="1"), "not a number"),
        (lambda record: record.pop("format"), "not a founder file"),
        (lambda record: record.pop("age"), "missing required field `age`"),
        (lambda record: record.update(age=float("nan")), "Expected `float`.*age"),
        (lambda record: record.update(mode="both"), "'both'.*mode"),
        (lambda record: record.update(pos=1), "must lie from"),
        (lambda record: record.update(markers=[]), "markers is empty"),
        (lambda record: record.update(markers=[1]), "Expected `object`.*markers"),
        (lambda record: record["markers"].reverse(), "not sorted"),
        (lambda record: record["markers"][2].update(sharing="0,5"), r"markers\[2\].sharing"),
        (lambda record: record["markers"][0].update(allele="a", other_allele="A"), "must differ"),
    ],
)
def test_a_damaged_file_is_refused_by_name(tmp_path, edit, message):
    path = founder().save(tmp_path / "founder.json")
    record = json.loads(path.read_text())
    edit(record)
    path.write_text(json.dumps(record))
    with pytest.raises(ra.InputError, match=f"founder.json: .*{message}"):
        ra.Founder.load(path)


def test_a_cut_or_absent_file_is_refused(tmp_path):
    path = founder().save(tmp_path / "founder.json")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ra.InputError, match="not a founder file"):
        ra.Founder.load(path)
    with pytest.raises(ra.InputError, match="cannot be read"):
        ra.Founder.load(tmp_path / "none.json")
