"""From a peak and sequence files, as pipelines write them, to the mutation."""

import json
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from allel_retroarg.model.contigs import Interval
from allel_retroarg.readers.sequence import read_variants
from tests.founder.studies import case_control, scan
from tests.support import KG, ROOT

NAMES = np.array([f"s{k:03}" for k in range(400)])
HEADER = """##fileformat=VCFv4.2
##contig=<ID=chr1>
##FILTER=<ID=low,Description="">
##INFO=<ID=END,Number=1,Type=Integer,Description="">
##INFO=<ID=ANN,Number=.,Type=String,Description="Functional annotations: 'Allele | Annotation | Annotation_Impact | \
Gene_Name | Gene_ID' ">
##INFO=<ID=CSQ,Number=.,Type=String,Description="Consequence annotations from Ensembl VEP. Format: \
Allele|Consequence|IMPACT|SYMBOL|Gene">
##FORMAT=<ID=GT,Number=1,Type=String,Description="">
##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">
##FORMAT=<ID=AD,Number=R,Type=Integer,Description="">
##FORMAT=<ID=PL,Number=G,Type=Integer,Description="">
##FORMAT=<ID=GL,Number=G,Type=Float,Description="">
"""
CALLS = np.array(["0/0", "0/1", "1/1", "./."])


def write(path, names, records):
    """Each record is its position, its ID, REF, ALT, FILTER, INFO and FORMAT with blanks between, and its calls."""
    lines = ["\t".join(["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *names])]
    for pos, fields, calls in sorted(records, key=lambda record: record[0]):
        name, ref, alt, *rest = fields.split()
        lines.append("\t".join(["chr1", str(pos), name, ref, alt, ".", *rest, *calls]))
    path.write_text(HEADER + "\n".join(lines) + "\n")
    return path


@cache
def mapped():
    """A planted study, its scan, and the people of its shortlist in another order than the study's."""
    study, y = case_control(1, 400)
    result = scan(study.unphased, study.pos, y, samples=NAMES, alleles=[["A", "G"]] * len(study.pos))
    return study, result, np.flatnonzero(result.carriers.filter(peak=1)["sequence_rank"].is_not_null())[::-1]


def ranked(tmp_path, *records, **options):
    """The candidates among the array's markers and these records."""
    study, result, people = mapped()
    typed = [(pos, ". A G . . GT", CALLS[row]) for pos, row in zip(study.pos, study.g.sum(2)[:, people], strict=True)]
    return ra.candidates(result, write(tmp_path / "x.vcf", NAMES[people], [*typed, *records]), **options)


def mutation(fields="it C T . . GT", change=lambda copies: CALLS[copies], shift=0):
    study, _, people = mapped()
    return study.locus + shift, fields, change(study.copies[people])


def test_the_mutation_comes_first_and_its_twin_shares_the_set(tmp_path):
    found = ranked(
        tmp_path, mutation(), mutation("twin C T . . GT", shift=300), mutation("far C T . . GT", shift=4 * 10**5)
    )
    assert found.columns[:7] == ["chrom", "pos", "id", "ref", "alt", "probability", "in_credible_set"]
    assert set(found.filter("in_credible_set")["id"]) == {"it", "twin"}
    assert found["probability"].is_sorted(descending=True) and 0.8 < found["probability"].sum() <= 1
    assert found["probability"][0] == pytest.approx(found["probability"][1], rel=0.1)
    assert found.select("chrom", "allele", "carriers_called", "others_called").row(0) == ("1", "T", 11, 9)


@pytest.mark.parametrize(
    ("fields", "change", "allele", "kind"),
    [
        ("it C T . . GT", lambda copies: CALLS[np.where(np.arange(20) % 4, copies, 3)], "T", "snv"),
        ("it C T . . GT", lambda copies: CALLS[2 - copies], "C", "snv"),
        ("it C CAA low . GT", CALLS.take, "CAA", "indel"),
        ("it C <DEL> . END=700000 GT", CALLS.take, "<DEL>", "structural"),
        ("it C A,T . . GT", np.array(["0/1", "0/2", "2/2"]).take, "T", "snv"),
    ],
    ids=["missed calls", "in the reference", "filtered indel", "deletion", "second ALT"],
)
def test_any_kind_of_mutation_is_found(tmp_path, fields, change, allele, kind):
    best = ranked(tmp_path, mutation(fields, change)).row(0, named=True)
    assert (best["id"], best["allele"], best["type"], best["in_credible_set"]) == ("it", allele, kind, True)


def test_a_heterozygote_missed_at_low_depth_costs_little(tmp_path):
    def missed(depth):
        def change(copies):
            calls = np.char.add(CALLS[copies], ":30").astype(object)
            calls[np.flatnonzero(copies == 1)[:2]] = f"0/0:{depth}"
            return calls

        return change

    shallow, deep = mutation("shallow C T . . GT:DP", missed(1)), mutation("deep C T . . GT:DP", missed(30), 1)
    chances = dict(ranked(tmp_path, shallow, deep).select("id", "probability").rows())
    assert chances["shallow"] > 10 * chances["deep"]


def test_a_variant_without_calls_is_no_candidate_and_an_absent_mutation_is_told(tmp_path, caplog):
    found = ranked(tmp_path, mutation(change=lambda copies: CALLS[0 * copies + 3]))
    assert "it" not in found["id"] and found["probability"].sum() < 0.5
    assert "probably not in the file" in caplog.text


@pytest.mark.parametrize(
    ("fields", "calls", "expected"),
    [
        ("GT", ["0/1", "./.", "1"], [[0, 1, 0], [1, 1, 1], [0, 0, 1]]),
        ("GT:PL", ["0/1:10,0,20", "./.:0,0,0", "1/1:."], [[0.1, 1, 0.01], [1, 1, 1], [0, 0, 1]]),
        ("GT:GL", ["0/1:-2,-1,-3", "./.:.", "0/0:0,-1,-2"], [[0.1, 1, 0.01], [1, 1, 1], [1, 0.1, 0.01]]),
        ("GT:AD", ["0/0:1,0", "./.:0,0", "1/1:."], [[1, 0.505, 0.0101], [1, 1, 1], [0, 0, 1]]),
        ("GT:DP", ["0/0:2", "./.:5", "0/1:2"], [[1, 0.25, 1e-4], [1, 1, 1], [0, 1, 0]]),
    ],
)
def test_the_evidence_of_reads(tmp_path, fields, calls, expected):
    path = write(tmp_path / "x.vcf", ["c", "a", "b"], [(5, f". A G . . {fields}", calls)])
    variants = read_variants(path, Interval("1"), ["a", "nobody", "b", "c"])
    assert variants.people.tolist() == [0, 2, 3]
    assert_allclose(next(variants.likelihoods())[0], np.array(expected)[[1, 2, 0]], atol=1e-3)


def test_each_allele_has_its_own_likelihoods_and_worst_consequence(tmp_path):
    snpeff = "ANN=T|intron_variant|MODIFIER|G1|x,T|stop_gained|HIGH|G2|y,A|synonymous_variant|LOW|G1|x"
    vep = "CSQ=-|frameshift_variant|HIGH||ENSG1,AA|inframe_insertion|MODERATE|G3|ENSG3"
    records = [(5, f". C A,T . {snpeff} GT:PL", ["0/2:30,40,50,0,10,20"]), (9, f". CA C,CAA . {vep} GT", ["1/2"])]
    variants = read_variants(write(tmp_path / "x.vcf", ["a"], records), Interval("1"), ["a"])
    assert variants.table.select("alt", "gene", "consequence").rows() == [
        *(("A", "G1", "synonymous_variant"), ("T", "G2", "stop_gained")),
        *(("C", "ENSG1", "frameshift_variant"), ("CAA", "G3", "inframe_insertion")),
    ]
    assert_allclose(next(variants.likelihoods())[:2, 0], [[1, 0.1, 1e-5], [1e-3, 1, 0.01]], rtol=1e-3)


def strangers(tmp_path):
    """The study's own people under other names, with the mutation, an older and commoner variant, and a private one."""
    study = mapped()[0]
    older = np.maximum(study.copies, ~np.isin(np.arange(400), mapped()[2]) & (np.arange(400) % 2 == 0))
    extra = {"it": study.copies, "older": older, "private": np.arange(400) == 0}
    records = [(pos, ". A G . . GT", CALLS[row]) for pos, row in zip(study.pos, study.g.sum(axis=2), strict=True)]
    records += [(study.locus + k, f"{n} C T . . GT", CALLS[1 * row]) for k, (n, row) in enumerate(extra.items())]
    return write(tmp_path / "panel.vcf", np.char.add("x", NAMES), records)


def test_a_panel_tells_twins_apart_and_gives_a_list_alone(tmp_path):
    panel, (study, result, _) = strangers(tmp_path), mapped()
    found = ranked(tmp_path, mutation(), mutation("older C T . . GT", shift=1), panel=panel)
    assert found["id"][0] == "it" and found["probability"][0] > 5 * found["probability"][1]
    assert found["panel_frequency"][0] == pytest.approx(study.copies.mean() / 2)
    first = ra.candidates(result, panel=panel).row(0, named=True)
    assert (first["id"], first["carriers_with"]) == ("it", None) and first["panel_founder_frequency"] > 0.8


def test_mistakes_are_named(tmp_path):
    study, result, _ = mapped()
    with pytest.raises(ra.InputError, match="Give sequence data"):
        ra.candidates(result)
    with pytest.raises(ra.InputError, match="no peak 7"):
        ranked(tmp_path, peak=7)
    with pytest.raises(ra.InputError, match=r"none of its samples is in the study.*xs000.*s000"):
        ra.candidates(result, strangers(tmp_path))
    with pytest.raises(ra.InputError, match=r"x\.vcf"):
        ra.candidates(result, write(tmp_path / "x.vcf", ["s001"], [(10**8, ". A G . . GT", ["0/1"])]))
    with pytest.raises(ra.InputError, match="no carriers"):
        ra.candidates(scan(study.unphased, study.pos, np.arange(400) < 200, fine_map=False), tmp_path / "x.vcf")


def test_the_command_writes_the_table_figure_and_report(tmp_path, capsys):
    study, result, _ = mapped()
    ra.export.write_results(result, tmp_path / "scan", figures=False)
    (tmp_path / "genes.bed").write_text(f"chr1\t{study.locus - 10}\t{study.locus + 10}\t<b>GENE\n")
    expected = ranked(tmp_path, mutation("=it C T . . GT"), genes=tmp_path / "genes.bed")
    command = ["candidates", *(str(tmp_path / name) for name in ("scan", "x.vcf")), "--out", str(tmp_path / "scan")]
    for more in (["--no-figures"], ["--genes", str(tmp_path / "genes.bed")]):
        assert not run([*command, *more])
    table = pl.read_csv(tmp_path / "scan.candidates.tsv", separator="\t")
    assert table.select("id", "gene").row(0) == ("'=it", "<b>GENE")
    assert_allclose(table["probability"], expected["probability"])
    page = (tmp_path / "scan.candidates.html").read_text()
    assert "Candidate variants" in page and "&lt;b&gt;GENE" in page and "<b>GENE" not in page
    assert json.loads((tmp_path / "scan.candidates.json").read_text())["credible_set"] == 1
    assert "credible set has 1 of" in capsys.readouterr().out


def test_a_released_result_gives_candidates():
    record = ROOT / "tests/data/released/737d15f/saved"
    found = ra.candidates(ra.export.read_results(record), KG / "eur503.chr20_1-4Mb.vcf.gz")
    assert "rs183439889" in found["id"].head(5)
