"""Sex chromosomes are told from the calls and the sexes, and autosomes are never taken for them."""

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.readers.arrays import as_study
from tests.readers.naive import toy

ONE_COPY = np.arange(60) < 30


def animals(contigs, step=10**6, each=120, seed=0):
    data = toy(markers=each * len(contigs), people=60, contigs=contigs, missing=0, step=step, seed=seed)
    data.status = (np.arange(60) % 5 < np.where(ONE_COPY, 4, 1)).astype(int)
    return data


def homozygous(data, contig, who=ONE_COPY):
    place = np.ix_(np.array(data.chrom) == contig, who)
    data.calls[place] = data.calls[place][..., :1]
    return place


def linked(study):
    return study.markers.filter("sex_linked")["chrom"].unique(maintain_order=True).to_list()


@pytest.mark.parametrize(
    ("name", "species"),
    [("30", None), ("19", None), ("NC_000023.11", None), ("23", "pig"), ("23", "mouse"), ("Z", None)],
)
@pytest.mark.parametrize("sexes", [(1, 2), (2, 1), (0, 0)], ids=["XY", "ZW", "unstated"])
@pytest.mark.parametrize("step", [10**4, 10**6])
def test_any_name(tmp_path, name, species, sexes, step):
    data = animals(("1", "2", name, "w1", "m1"), step)
    homozygous(data, name), homozygous(data, "w1", np.ones(60, bool)), homozygous(data, "m1", np.ones(60, bool))
    data.calls[360:480, 30:], data.pos[480:] = -1, range(100, 12_100, 100)
    study = ra.read_study(data.bed(tmp_path / "x.bed", np.where(ONE_COPY, *sexes)), species=species, cm_per_mb=1)
    assert linked(study) == [name] and study.markers["sex_linked"].sum() == 120
    assert (study.genotypes.read(240, 241).alleles[0, :, 1] == -2).tolist() == ONE_COPY.tolist()
    assert study.audit["markers"]["dropped"] == {"on Y": 120, "mitochondrial": 120}
    assert study.audit["x"]["system"] == ("ZW" if sexes[0] == 2 or (name, sexes[0]) == ("Z", 0) else "XY")
    assert not any("sex" in warning for warning in study.audit["warnings"])


def test_short_scaffolds_are_told_by_the_sexes(tmp_path):
    data = animals([f"s{k}" for k in range(40)], 1000, each=6)
    homozygous(data, "s7"), homozygous(data, "s30")
    assert linked(ra.read_study(data.bed(tmp_path / "x.bed", np.where(ONE_COPY, 2, 1)))) == ["s7", "s30"]


def test_a_map_of_x_serves_its_number(tmp_path):
    data = animals(("1", "30"))
    homozygous(data, "30")
    maps = {"1": ra.GeneticMap.constant(1), "X": ra.GeneticMap.constant(2)}
    assert ra.read_study(data.bed(tmp_path / "x.bed"), map=maps).markers["cm"][-1] == pytest.approx(240)


def test_one_short_contig_without_sexes_is_refused_if_it_matters(tmp_path):
    data = animals(("30",), 10**4)
    homozygous(data, "30")
    bed = data.bed(tmp_path / "x.bed")
    with pytest.raises(ra.InputError, match=r"never heterozygous on contig 30.*--sex.*--sex-chromosome none"):
        ra.read_study(bed)
    assert not linked(ra.read_study(bed, sex_chromosome="none"))
    assert not linked(ra.read_study(bed, {"id": data.samples, "y": [0, 1] * 30}))
    assert linked(ra.read_study(bed, data.sheet() | {"sex": np.where(ONE_COPY, 1, 2).tolist()})) == ["30"]
    with pytest.raises(ra.InputError, match="sex of 60 samples is not stated"):
        ra.read_study(bed, sex_chromosome="chr30")


@pytest.mark.parametrize("step", [10**3, 10**6])
@pytest.mark.parametrize(
    "kind", ["recessive founder", "inbred lines", "some inbred lines", "two haplotypes", "by family"]
)
def test_what_only_looks_like_one(tmp_path, kind, step):
    data, sexes = animals(("1", "2", "3"), step), None
    if kind == "recessive founder":
        data.calls[:120, :30] = data.calls[:120, :1, :1]
    elif kind == "two haplotypes":
        data.calls[:120] = data.calls[:120, 0][:, np.random.default_rng(0).integers(2, size=(60, 2))]
    elif kind == "by family":
        homozygous(data, "1")
        sexes = np.arange(60) % 2 + 1
    else:
        for contig in "123":
            homozygous(data, contig, ONE_COPY | (kind == "inbred lines"))
    study = ra.read_study(data.bed(tmp_path / "x.bed", sexes))
    assert not linked(study) and set(study.audit["markers"]["dropped"]) <= {"monomorphic"}


def test_x_among_roman_numerals_is_ten(tmp_path):
    assert not linked(ra.read_study(animals(("chrIX", "chrX", "chrXI")).bed(tmp_path / "x.bed")))


def test_one_copy_coded_from_0_to_1_is_refused(tmp_path):
    data = animals(("1", "X"))
    data.calls[120:, :30, 0] = 0
    with pytest.raises(ra.InputError, match="coded from 0 to 1"):
        ra.read_study(data.bed(tmp_path / "x.bed", np.where(ONE_COPY, 1, 2)))


def test_flags_of_arrays_serve_either_system():
    data = animals(("1", "7"))
    homozygous(data, "7")
    arrays = {"chrom": data.chrom, "sex": np.where(ONE_COPY, "F", "M"), "sex_linked": np.arange(240) >= 120}
    study = as_study(data.calls, data.pos, data.status, arrays)
    assert (study.genotypes.read(120, 121).alleles[0, :, 1] == -2).tolist() == ONE_COPY.tolist()
