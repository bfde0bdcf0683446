"""Codes for missing, and sheets and maps as other programs write them, from files and from arrays."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import allel_retroarg as ra
from allel_retroarg.export.figures.window import Window
from allel_retroarg.readers.arrays import as_study
from allel_retroarg.readers.regions import read_intervals
from tests.export.made import make_result
from tests.readers.naive import toy, write

N = 100
IDS = [f"s{k}" for k in range(N)]
STATUS = np.arange(N) % 3 // 2
AGE = np.round(np.random.default_rng(1).uniform(30, 80, N), 1)
PCS = np.round(np.random.default_rng(2).normal(0, 0.1, (N, 3)), 4)
G, POS = np.random.default_rng(3).integers(0, 2, (12, N, 2), np.int8), np.arange(1, 13) * 1000


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("codes"), toy(markers=8, people=N, missing=0)
    data.samples = IDS
    vcf = data.vcf(folder / "x.vcf")

    def read(sheet, second=None, **options):
        source = write(folder / "sheet.txt", sheet) if isinstance(sheet, str) else {"id": IDS, **sheet}
        return ra.read_study(
            vcf, source, cm_per_mb=1, covariate_file=second and write(folder / second[0], second[1]), **options
        )

    return read


def from_arrays(y, **options):
    return as_study(G, POS, y, {"samples": IDS, **options})


def text(header, pattern, *columns):
    return header + "".join(pattern.format(*row) + "\n" for row in zip(IDS, *columns, strict=True))


def changed(values, *first):
    return [*first, *values.tolist()[len(first) :]]


def outcome(make):
    try:
        study = make()
    except ra.InputError:
        return "refused"
    found = study.phenotype
    return study.samples, found.kind, found.values.tolist(), np.asarray(found.covariates).tolist()


@pytest.mark.parametrize("header", ["<Trait>\tdays\n", "<Phenotype>\ntaxa\tdata\nTaxa\tdays\n"])
def test_tassel_defines_minus_999(read, header):
    assert read(text(header, "{}\t{}", changed(AGE, -999, "-999.0"))).phenotype.values.tolist() == AGE[2:].tolist()


@pytest.mark.parametrize("code", ["#NULL!", "#DIV/0!", ".a", "NONE", -9])
def test_words_for_missing(read, code):
    for values in (AGE, np.array(["north", "south"])[STATUS[::-1]]):
        assert read({"y": STATUS, "x": changed(values, code)}, trait="y", covariates="x").samples == tuple(IDS[1:])


def test_none_in_small_letters_or_by_name_is_a_category(read):
    assert len(read({"y": STATUS, "x": ["none", "some"] * 50}, covariates="x").samples) == N
    assert read({"y": np.where(STATUS, "BAD", "NONE")}, control="NONE").phenotype.values.tolist() == STATUS.tolist()


@pytest.mark.parametrize(
    ("y", "x", "message"),
    [
        (STATUS, changed(AGE, -1, -3, -1), "negative values, -1, -3"),
        (STATUS, changed(np.arange(N) % 6, -1), "negative values, -1"),
        (STATUS, changed(AGE, -999), "-999"),
        (STATUS, changed(AGE, 998), "998"),
        (changed(STATUS, 2), AGE, "0 for 66 samples, 1 for 33 and 2 for 1"),
        (changed(STATUS, 3), AGE, "codes for case and control"),
        (np.arange(N) % 3, AGE, "0 could mean a control"),
    ],
)
def test_doubtful_codes_are_refused_in_files_and_arrays(read, y, x, message):
    with pytest.raises(ra.InputError, match=message):
        read({"y": y, "x": x}, trait="y", covariates="x")
    with pytest.raises(ra.InputError, match=message):
        from_arrays(y, covariates=x)


@pytest.mark.parametrize("x", [np.arange(N) % 3 - 1, np.arange(N) % 9 - 3, np.arange(N) % 2 * 2 - 1, AGE - 33.05])
def test_real_negative_values_are_kept(read, x):
    y = np.arange(N) < 40
    assert read({"y": y, "x": x}, trait="y", covariates="x").phenotype.covariates[:, 0].tolist() == x.tolist()


def test_the_user_settles_a_doubt(read):
    assert len(read({"y": np.arange(N) % 3}, case=2, control=1).samples) == 66
    assert read({"y": changed(STATUS, 2)}, missing="2").phenotype.values.tolist() == STATUS[1:].tolist()
    assert len(from_arrays(STATUS, covariates=changed(AGE, -1, -3), missing=[-1, -3]).samples) == N - 2
    assert from_arrays(changed(AGE, -9), missing=[]).phenotype.values[0] == -9
    with pytest.raises(ra.InputError, match="0 could mean"):
        read({"y": changed(STATUS, 2)}, case=1)


CODES = st.lists(st.sampled_from([0, 1, 2, 3, 9, -1, -9, -999, 999, np.nan]), max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.sampled_from([STATUS, STATUS + 1, np.arange(N) % 5, AGE]), CODES, CODES)
def test_files_and_arrays_agree(read, y, in_y, in_x):
    y, x = changed(y, *in_y), changed(AGE[::-1], *in_x)
    filed = outcome(lambda: read({"y": y, "x": x}, trait="y", covariates="x"))
    assert outcome(lambda: from_arrays(y, covariates=x)) == filed


def test_a_point_in_a_sheet_with_semicolons_may_mark_thousands(read):
    with pytest.raises(ra.InputError, match=r"line 2: y is '1\.234'.*decimals or thousands"):
        read(text("id;y\n", "{};{}", changed(np.arange(N) + 900, "1.234")))
    with pytest.raises(ra.InputError, match="decimals or thousands"):
        read(text("id\tx\ty\n", "{}\t0,5\t1.{}", np.arange(N) + 100), trait="y")
    assert read(text("id;y\n", "{};{}", AGE)).phenotype.values.tolist() == AGE.tolist()


def test_rows_for_visits_leave_cells_empty(read):
    header = "record_id,redcap_repeat_instrument,redcap_repeat_instance,status\n"
    for pattern in ("{0},,,{1}\n{0},visit,1,", "{0},visit,2,\n{0},,,{1}"):
        assert read(text(header, pattern, STATUS)).phenotype.values.tolist() == STATUS.tolist()
    with pytest.raises(ra.InputError, match="listed twice"):
        read(text(header, "{0},visit,1,\n{0},,,{1}\n{0},,,1", STATUS))


@pytest.mark.parametrize(
    ("name", "header", "pattern"),
    [
        (
            "x.sscore",
            "#IID PHENO1 ALLELE_CT NAMED_ALLELE_DOSAGE_SUM PC1_AVG PC2_AVG PC3_AVG",
            "{0} {4} 9 9 {1} {2} {3}",
        ),
        ("x.mds", "FID IID SOL C1 C2 C3", "{0} {0} 0 {1} {2} {3}"),
        ("x.evec", "   #eigvals: 3.1 2.0 1.5", "   f:{0} {1} {2} {3} group{4}"),
        ("kingpc.txt", "FID IID FA MO SEX AFF PC1 PC2 PC3", "f {0} 0 0 0 {4} {1} {2} {3}"),
    ],
)
def test_components_as_programs_write_them(read, name, header, pattern):
    second = name, text(header + "\n", pattern, *PCS.T, STATUS + 1)
    assert read({"y": STATUS}, second).phenotype.covariates.tolist() == PCS.tolist()
    for span in ("PC1_AVG-PC2_AVG", "PC1-PC2") if name == "x.sscore" else ():
        assert read({"y": STATUS}, second, covariates=span).phenotype.covariates.tolist() == PCS[:, :2].tolist()


def test_a_sheet_of_some_samples_is_routine(read):
    study = read("id y\ns1 0\ns2 1\ns3 0\ns4 1\n")
    assert len(study.audit["people"]["dropped"]["not in the sheet"]) == 96
    assert not [warning for warning in study.audit["warnings"] if "no row" in warning]


def test_pandas_is_joined_by_id():
    frame = pd.DataFrame({"y": STATUS, "age": AGE}, index=IDS).iloc[:0:-1]
    study = from_arrays(frame["y"], covariates=frame[["age"]])
    assert outcome(lambda: study) == (tuple(IDS[1:]), "binary", STATUS[1:].tolist(), AGE[1:, None].tolist())
    assert from_arrays(pd.Series(STATUS)).phenotype.values.tolist() == STATUS.tolist()
    with pytest.raises(ra.InputError, match="is indexed by S99"):
        from_arrays(frame["y"].rename(str.upper))


def test_a_map_for_arrays(tmp_path):
    path = write(tmp_path / "map", "".join(f"rs{k} {1000 * k} {0.002 * k}\n" for k in range(1, 20)))
    for maps in (ra.read_map(path), ra.read_map(path, "1")):
        assert from_arrays(STATUS, cm=maps).markers["cm"].to_list() == pytest.approx(POS * 2e-6)


@pytest.mark.parametrize("header", ["pos chr\n", ""])
def test_a_map_without_cm_is_refused(tmp_path, header):
    with pytest.raises(ra.InputError, match="Give a genetic map"):
        ra.read_map(write(tmp_path / "map", header + "".join(f"{pos} 7\n" for pos in POS)))


def test_stray_points_of_a_map_are_levelled_and_counted(tmp_path):
    data = toy(markers=40, contigs=("1",), step=300_000)
    bed, cm = data.bed(tmp_path / "x.bed"), np.array(data.pos) * 2e-6
    strays = np.select([np.arange(40) == 5, np.arange(40) == 30], [80, 0.1], cm)
    write(tmp_path / "x.bim", "".join(f"1 . {at} {pos} C A\n" for at, pos in zip(strays, data.pos, strict=True)))
    study = ra.read_study(bed)
    assert study.markers["cm"].to_list() == pytest.approx(cm) and study.audit["map"]["levelled"] == 2


def test_an_interval_of_no_length_touches_both_neighbours(tmp_path):
    assert read_intervals(None, write(tmp_path / "x.bed", "1 100 100\n1 5 9\n")) == [("1", 100, 101), ("1", 6, 9)]


@pytest.mark.parametrize(
    ("last", "contig", "found"), [(22, "23", 1), (22, "XY", 1), (22, "PAR1", 1), (29, "30", 1), (23, "23", 0)]
)
def test_genes_of_x_under_plinks_names(last, contig, found):
    genes = pl.DataFrame({"chrom": ["chrX", f"chr{last}"], "start": [5, 500], "end": [9, 600], "name": ["A", "B"]})
    assert Window(contig, 1, 100).genes(genes).height == found


def test_names_stay_text_in_tracks():
    result = make_result(("a\tb\nc", "=1+1"), peaks=2)
    result = replace(result, single_marker=result.single_marker.with_columns(id=pl.lit("+cmd")))
    export = ra.export
    for track in (
        export.bedgraph(result, None),
        export.peaks_bed(result),
        export.carriers_bed(result),
        export.gwas(result),
    ):
        rows = [line.split("\t") for line in track.splitlines()]
        assert len(set(map(len, rows))) == 1 and {row[0] for row in rows} - {"CHR"} == {"a%09b%0Ac", "%3D1+1"}
    assert rows[1][2] == "%2Bcmd"
