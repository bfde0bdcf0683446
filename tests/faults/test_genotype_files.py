"""Genotype files as pipelines write them give the result of their clean twins."""

import gzip
import pickle
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest

import allel_retroarg as ra
from tests.readers.naive import bgzf, letters, needs, to_bcf, tool, toy, vcf_text, write

HERE = Path(__file__).parent
FORMATS = ["vcf", "bcf", "bed", "pgen", "ped", "vcz"]


@pytest.fixture(autouse=True)
def index_small_files(monkeypatch):
    monkeypatch.setattr("allel_retroarg.readers.genotypes.vcf_checks.INDEXED_FROM", 0)


def content(study):
    return study.samples, study.markers["pos", "sex_linked"].rows(), letters(study.markers, study.genotypes)


@pytest.mark.parametrize(
    ("folder", "awkward", "clean"),
    [
        ("bird-z", ["z.vcf.gz", "birds.tsv"], ["clean.vcf.gz", "clean.tsv"]),
        ("ped-dash-no-call", ["array.ped.gz"], ["clean.ped.gz"]),
        ("minimac-genotyped-filter", ["chr1.dose.vcf.gz", "pheno.tsv"], ["clean.vcf.gz", "pheno.tsv"]),
        ("stacks-minus-strand", ["populations.snps.vcf.gz", "pheno.tsv"], ["clean.vcf.gz", "pheno.tsv"]),
    ],
)
def test_twins(folder, awkward, clean):
    one, other = (ra.read_study(*(HERE / folder / name for name in names)) for names in (awkward, clean))
    assert content(one) == content(other)


def test_duplicates_are_found_among_inbred_lines():
    folder = HERE / "inbred-duplicates"
    inbred, outbred = (
        ra.read_study(folder / f"{name}.vcf.gz", folder / "pheno.tsv").audit["relatives"]["duplicates"]
        for name in ("inbred", "outbred")
    )
    assert inbred == outbred and ["L1_1", "L1_2", 0.5] in inbred


@pytest.mark.parametrize("line", ["A G - - A -", "AG -- A-", "A G -- A -"])
def test_a_dash_is_an_allele_only_where_a_heterozygote_has_it(tmp_path, line):
    write(tmp_path / "x.map", "1 a 100\n1 b 200\n1 c 300\n")
    study = ra.read_study(write(tmp_path / "x.ped", f"f a 0 0 1 2 {line}\nf b 0 0 1 1 A A C T - -\n"))
    assert letters(study.markers, study.genotypes)[1:] == [[[".", "."], ["C", "T"]], [["-", "A"], ["-", "-"]]]


@pytest.mark.parametrize("kind", FORMATS)
def test_markers_are_sorted_in_every_format(tmp_path, kind, monkeypatch):
    monkeypatch.setattr("allel_retroarg.readers.genotypes.store.BLOCK_CALLS", 100)
    data = toy()
    clean = ra.read_study(data.vcf(tmp_path / "clean.vcf"), data.sheet())
    order = np.r_[0, 1 + np.random.default_rng(0).permutation(39)]
    data.chrom, data.pos, data.calls = [data.chrom[k] for k in order], [data.pos[k] for k in order], data.calls[order]
    path = getattr(data, kind)(tmp_path / f"x.{kind}")
    assert content(ra.read_study(path, data.sheet())) == content(clean)
    assert (
        content(ra.read_study(path, data.sheet(), region="2:3000-9000", kinship=False))[2] == content(clean)[2][22:29]
    )


def test_pars_split_around_x(tmp_path):
    data = toy(markers=60, contigs=("25", "23", "25"), missing=0)
    data.pos[40:] = [pos + 155_000_000 for pos in data.pos[40:]]
    study = ra.read_study(data.bed(tmp_path / "x.bed", [2] * 22), species="human")
    assert study.markers["chrom", "sex_linked"].rows() == [("25", False)] * 40 + [("23", True)] * 20


@needs("bcftools")
def test_a_bcf_whose_contig_numbers_have_a_gap(tmp_path):
    data = toy(markers=60, contigs=("1", "2", "3"))
    data.chrom, data.pos, data.calls = data.chrom[:20] + data.chrom[40:], data.pos[:40], data.calls[:40]
    text = data.text().replace("##contig=<ID=3>", "##contig=<ID=2>\n##contig=<ID=3>")
    tool("bcftools", "view", write(tmp_path / "x.vcf", text), "--no-version", "-Ob", "-o", tmp_path / "raw.bcf")
    raw = gzip.decompress((tmp_path / "raw.bcf").read_bytes())
    size, gone = struct.unpack_from("<I", raw, 5)[0], b"##contig=<ID=2,IDX=1>\n"
    assert gone in raw
    path = write(tmp_path / "x.bcf", bgzf(raw[:5] + struct.pack("<I", size - len(gone)) + raw[9:].replace(gone, b"")))
    tool("bcftools", "index", path)
    for region, rows in (("3", slice(20, 40)), (["1", "3"], slice(40))):
        study = ra.read_study(path, data.sheet(), region=region, kinship=False, cm_per_mb=1)
        assert content(study)[2] == data.letters()[rows] and not study.audit["warnings"]


@needs("tabix")
def test_an_index_without_counts_is_used(tmp_path):
    """htsjdk leaves out the bin that holds the counts."""
    data = toy(markers=200, people=1000)
    path = data.vcf(tmp_path / "x.vcf.gz")
    tool("tabix", path)
    index = gzip.decompress((tmp_path / "x.vcf.gz.tbi").read_bytes())
    at = 36 + struct.unpack_from("<I", index, 32)[0]
    rebuilt = index[:at]
    for _ in range(2):
        (count,), at, bins = struct.unpack_from("<I", index, at), at + 4, []
        for _ in range(count):
            number, chunks = struct.unpack_from("<II", index, at)
            bins += [index[at : at + 8 + 16 * chunks]] * (number != 37450)
            at += 8 + 16 * chunks
        end = at + 4 + 8 * struct.unpack_from("<I", index, at)[0]
        rebuilt, at = rebuilt + struct.pack("<I", len(bins)) + b"".join(bins) + index[at:end], end
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 4] ^= 255  # in the other contig, so that only the index gives a result
    write(path, bytes(damaged))
    write(tmp_path / "x.vcf.gz.tbi", bgzf(rebuilt))
    study = ra.read_study(path, data.sheet(), region="2", kinship=False, cm_per_mb=1, min_call_rate=0)
    assert content(study)[2] == data.letters()[100:] and not study.audit["warnings"]


@pytest.mark.parametrize("kind", ["vcf", "bcf"])
@pytest.mark.parametrize(("field", "value", "phased"), [("PSL", "a,a", False), ("PS", ".", True), ("PSL", ".", True)])
def test_phase_sets(tmp_path, kind, field, value, phased):
    typed = "Integer" if field == "PS" else "String"
    meta = f'##contig=<ID=1>\n##FORMAT=<ID={field},Number=.,Type={typed},Description="">\n'
    path = write(tmp_path / "x.vcf", vcf_text(["a", "b"], [f"1 9 . A C . GT:{field} 1|0:{value} 0|1:{value}"], meta))
    assert (
        ra.read_cohort(path if kind == "vcf" else to_bcf(path, tmp_path / "x.bcf")).audit["calls"]["phased"] == phased
    )


@pytest.mark.parametrize("kind", ["zip", "zip of a folder", "group", "h5", "h5 by contig", "npz"])
def test_other_containers(tmp_path, kind):
    import allel

    zarr, _ = pytest.importorskip("zarr"), pytest.importorskip("h5py")
    data = toy()
    vcf, store = data.vcf(tmp_path / "x.vcf"), data.vcz(tmp_path / "x.vcz")
    if "zip" in kind:
        source = shutil.make_archive(store, "zip", *([store] if kind == "zip" else [tmp_path, store.name]))
    elif kind == "group":
        source = zarr.open_group(store, mode="r")
    elif kind == "npz":
        allel.vcf_to_npz(str(vcf), str(source := tmp_path / "x.npz"))
    else:
        for contig in ("1", "2") if "contig" in kind else [None]:
            allel.vcf_to_hdf5(
                str(vcf), str(source := tmp_path / "x.h5"), group=contig or "/", region=contig, tabix=None
            )
    study, clean = ra.read_study(source, data.sheet()), ra.read_study(vcf, data.sheet())
    assert content(study) == content(clean)
    assert letters(study.markers, pickle.loads(pickle.dumps(study.genotypes))) == content(clean)[2]


def test_an_npz_cannot_run_code_and_a_zip_must_hold_a_store(tmp_path):
    np.savez(tmp_path / "x.npz", samples=np.array([Path("x")], object))
    with pytest.raises(ra.InputError, match="which is no array"):
        ra.read_cohort(tmp_path / "x.npz")
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("x.vcf", toy().text())
    with pytest.raises(ra.InputError, match="Unpack it"):
        ra.read_cohort(tmp_path / "x.zip")


@needs("plink2")
def test_a_pgen_named_by_its_packed_pvar_with_its_species(tmp_path):
    pytest.importorskip("pgenlib")
    data = toy(contigs=("1", "30"), missing=0)
    vcf, options = data.vcf(tmp_path / "x.vcf"), ["--cow", "--output-chr", 26, "--memory", 640]
    tool("plink2", "--vcf", vcf, "--make-pgen", "vzs", *options, "--out", tmp_path / "x")
    study = ra.read_study(tmp_path / "x.pvar.zst", data.sheet() | {"sex": ["F"] * 22})
    assert content(study)[2] == data.letters() and study.audit["x"]["contigs"] == ["30"]


@pytest.mark.parametrize("again", [False, True])
def test_sid_in_a_psam(tmp_path, again):
    data = toy()
    path, names = data.pgen(tmp_path / "x.pgen"), ["s0", "s0" if again else "s1", *data.samples[2:]]
    rows = [f"{name} {k + 1} {y + 1}\n" for k, (name, y) in enumerate(zip(names, data.status, strict=True))]
    write(tmp_path / "x.psam", "#IID SID PHENO1\n" + "".join(rows))
    study = ra.read_study(path)
    assert study.samples[:2] == (("s0_1", "s0_2") if again else ("s0", "s1"))
    assert study.phenotype.values.tolist() == data.status.tolist()
