"""Dosages and their quality, from every format that has them."""

import numpy as np
import pytest

import allel_retroarg as ra
from tests.readers.naive import META, needs, to_bcf, tool, vcf_text, write

MARKERS, PEOPLE = 30, 40
RNG = np.random.default_rng(0)
CALLS = RNG.integers(2, size=(MARKERS, PEOPLE, 2))
BLUR = np.r_[[0.0] * 5, [0.02] * 10, [0.15] * 10, [0.24] * 5][:, None, None] * RNG.uniform(0.9, 1, CALLS.shape)
CHANCE = np.abs(CALLS - BLUR).round(3)  # of ALT on each chromosome
DOSAGE = CHANCE.sum(axis=2)
QUALITY = [1] * 5 + [0.9] * 10 + [0.5] * 10 + [0.2] * 5
SHEET = {"id": [f"s{k}" for k in range(PEOPLE)], "y": [0, 1] * (PEOPLE // 2)}
HEADER = "".join(
    f'##{kind}=<ID={name},Number={number},Type=Float,Description="">\n'
    for kind, name, number in (("FORMAT", "DS", "A"), ("FORMAT", "GP", "G"), ("INFO", "DR2", "A"))
)


def imputed(path, fields):
    lines = ["\t".join(["#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT", *SHEET["id"]])]
    for k in range(MARKERS):
        values = {
            "GT": [f"{a}|{b}" for a, b in CALLS[k]],
            "DS": [f"{each:.3f}" for each in DOSAGE[k]],
            "GP": [f"{(1 - a) * (1 - b):.6f},{a + b - 2 * a * b:.6f},{a * b:.6f}" for a, b in CHANCE[k]],
        }
        cells = map(":".join, zip(*(values[name] for name in fields.split(":")), strict=True))
        lines.append("\t".join([f"1\t{1000 * k + 1}\trs{k}\tA\tC\t.\tPASS\tDR2={QUALITY[k]}\t{fields}", *cells]))
    return write(path, f"{META}##contig=<ID=1>\n{HEADER}" + "\n".join(lines) + "\n")


def check(source, dosage, quality="DR2", tolerance=2e-4):
    study = ra.read_study(source, {key: values[2:] for key, values in SHEET.items()})
    calls = study.genotypes.read(0, 30)
    kept = DOSAGE[:25, 2:]
    estimated = kept.var(axis=1) / (kept.mean(axis=1) * (1 - kept.mean(axis=1) / 2))
    reliable = [k < 5 or each >= 0.8 for k, each in enumerate(QUALITY[:25] if quality == "DR2" else estimated)]
    assert study.audit["markers"]["dropped"] == {"poorly imputed": 5}
    assert study.audit["imputation"] == {
        "dosage": dosage,
        "quality": quality,
        "min_info": 0.3,
        "reliable": sum(reliable),
    }
    assert calls.reliable.tolist() == reliable == [*study.genotypes.read(0, 9).reliable, *calls.reliable[9:]]
    assert np.array_equal(calls.alleles.sum(axis=2), CALLS.sum(axis=2)[:25, 2:]) and calls.dosage.dtype == np.float32
    np.testing.assert_allclose(calls.dosage, DOSAGE[:25, 2:], atol=tolerance)
    return calls


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("allel_retroarg.readers.genotypes.store.BLOCK_CALLS", 160)


@pytest.mark.parametrize("fields", ["GT:DS", "DS", "GT:GP", "GP", "GT:GP:DS"])
def test_vcf_and_bcf(tmp_path, fields):
    vcf = imputed(tmp_path / "x.vcf", fields)
    for path in (vcf, to_bcf(vcf, tmp_path / "x.bcf")):
        assert (check(path, fields[-2:]).phased is not None) == ("GT" in fields)
    assert ra.read_study(vcf, SHEET, min_info=0).markers.height == 30
    assert ra.read_study(vcf, SHEET, min_info=0.9).genotypes.read(0, 30).reliable is None


@needs("plink2")
@pytest.mark.parametrize("fields", ["GT:DS", "DS"])
@pytest.mark.parametrize("made", ["--make-pgen", "--export bgen-1.2 bits=16 ref-first", "--export bgen-1.3 ref-first"])
def test_pgen_and_bgen(tmp_path, fields, made):
    pytest.importorskip("pgenlib"), pytest.importorskip("bgen")
    vcf = imputed(tmp_path / "x.vcf", fields)
    tool("plink2", "--vcf", vcf, "dosage=DS", *made.split(), "--memory", 640, "--out", tmp_path / "y")
    if "pgen" in made:
        check(tmp_path / "y.pgen", "the .pgen")
    else:
        check(tmp_path / "y.bgen", "BGEN's probabilities", "estimated from the dosages")
        write(tmp_path / "y.bgen", (tmp_path / "y.bgen").read_bytes()[:-20])
        with pytest.raises(ra.InputError, match="cut short"):
            ra.read_study(tmp_path / "y.bgen", SHEET)


def test_zarr_and_callsets(tmp_path):
    import allel

    vcf = imputed(tmp_path / "x.vcf", "GT:DS")
    check(allel.read_vcf(str(vcf), fields="*"), "DS")
    pytest.importorskip("bio2zarr.vcf").convert([vcf], tmp_path / "x.vcz", worker_processes=0)
    check(tmp_path / "x.vcz", "DS")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("GT:DS 1:0.9 0:0.1 0/1:. ./.:1.4", [1.8, 0.2, 1, 1.4]),
        ("GT:DS 1:1.9 0:0.1 0/1:1 ./.:.", [1.9, 0.1, 1, np.nan]),
        ("GT:GP 1:0.1,0.9 0:1,0 0/1:0,0.9,0.1 ./.:0,0,0", [1.8, 0, 1.1, np.nan]),
        ("GT:GP 1/1:90,30,0 0/0:0,30,90 0/1:30,0,30 0/1:20,0,9", None),
    ],
    ids=["haploid", "haploid from 0 to 2", "probabilities", "phred"],
)
def test_haploids_gaps_and_undeclared_fields(tmp_path, cells, expected):
    path = write(tmp_path / "x.vcf", vcf_text(list("wxyz"), [f"1 9 . A C . {cells}"]))
    dosage = ra.read_cohort(path).genotypes.read(0, 1).dosage
    assert dosage is None if expected is None else dosage[0].tolist() == pytest.approx(expected, abs=1e-4, nan_ok=True)
