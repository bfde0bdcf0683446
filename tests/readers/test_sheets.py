"""Phenotype sheets: their layouts, IDs and codings."""

import gzip

import numpy as np
import polars as pl
import pytest

import allel_retroarg as ra
from allel_retroarg.readers.sheets.sheet import People, join_sheet
from allel_retroarg.readers.sheets.table import read_table
from tests.readers.naive import toy, write
from tests.support import OUTSIDE, needs_outside

IDS = ["007", "1e5", "NA", "Søren_1", "1.10", "1.1"]
STATUS = [1, 0, 0, 1, 1, 0]
LEVEL = [1.5, -0.25, 3.0, 1.234e-12, 2.5, 7.75]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("sheets"), toy(markers=8, people=6, missing=0)
    data.samples = IDS
    vcf = data.vcf(folder / "x.vcf")

    def read(sheet, name="sheet.txt", **options):
        source = write(folder / name, sheet) if isinstance(sheet, str | bytes) else sheet
        return ra.read_study(vcf, source, cm_per_mb=1, **options)

    return read


def rows(pattern, header="", values=STATUS):
    return header + "".join(
        pattern.format(id=name, y=y, k=k) + "\n" for k, (name, y) in enumerate(zip(IDS, values, strict=True))
    )


def column(*values, **more):
    return {"id": IDS, "y": list(values), **more}


TABS = rows("{id}\t{y}", "sample\tstatus\n")
LAYOUTS = {
    "tabs": TABS,
    "no header": rows("{id} {y}"),
    "no header, FID": rows("f{k} {id} {y}"),
    "no header, a stranger first": rows("{id}\t{y}", "other\t1\n"),
    "many strangers first": rows("{id},{y},x", "code,y,note\n" + "".join(f"o{k},1,n{k % 9}\n" for k in range(300))),
    "FID IID": rows("{id} {id} {y}", "FID IID y\n"),
    "#FID": rows("0\t{id}\t{y}", "##source=x\n#FID\tIID\ty\n"),
    "#IID": rows("{id}\t{y}", "#IID\ty\n"),
    "ID last": rows("{y},{id}", "y,barcode\n"),
    "Oxford": rows("{k} {id} 0.0{k} 1 {y}", "ID_1 ID_2 missing sex y\n0 0 0 D B\n"),
    "psam": rows("{id}\tNA\t{y}", "#IID\tSEX\tPHENO1\n"),
    "title": "Sample list, 2024\n\n" + TABS,
    "title, spaces": rows("{id} {y}", "Status of each sample\nsample status\n"),
    "title, no header": rows("{id},{y}", "Our study\n"),
    "commas, quotes": rows('"{id}",{y},"a, b"', '"Sample ID","y","notes"\n'),
    "R": rows('"{k}" "{id}" {y}', '"sample" "y"\n'),
    "R row names": rows("{id} {y}", "y\n"),
    "semicolons": rows("{id};{y},0", "id;y\n"),
    "semicolons, no header": rows("{id};{y},0"),
    "aligned": rows("  {id:10}  {y:4}  ", "  sample      status\n"),
    "tabs and spaces": rows("{id} {id}\t{y}", "FID IID\ty\n"),
    "CRLF": TABS.replace("\n", "\r\n"),
    "CR": TABS.replace("\n", "\r"),
    "BOM": "\ufeff" + TABS,
    "UTF-16": TABS.encode("utf-16"),
    "Windows-1252": TABS.encode("cp1252"),
    "gzip": gzip.compress(TABS.encode()),
    "empty rows": rows("{id},{y},,\n,,,\n", "id,y,,\n"),
    "agreeing repeat": TABS + "007\t1.0\n",
    "total": TABS + "Total\t3\n",
    "reversed": "sample\tstatus\n" + "".join(TABS.splitlines(keepends=True)[:0:-1]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(read, layout):
    study = read(LAYOUTS[layout])
    assert study.samples == tuple(IDS) and study.phenotype.values.tolist() == STATUS


def test_utf8_is_never_taken_for_another_encoding(read):
    assert read(rows("{id},−{k}.5", "id,y\n")).phenotype.values.tolist() == [-0.5, -1.5, -2.5, -3.5, -4.5, -5.5]


def test_frames(read):
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"sample": IDS, "y": [1, 0, None, 1, 1, 0]})
    polars = pl.DataFrame(column(True, False, None, True, True, False))
    for sheet in (frame, frame.set_index("sample"), frame.set_index("sample")["y"], polars, polars.lazy()):
        assert read(sheet).phenotype.values.tolist() == [1, 0, 1, 1, 0]
    with pytest.raises(ra.InputError, match="column of sample IDs"):
        read(np.array(STATUS))


def test_excel_keeps_text_ids_and_every_digit(read, tmp_path):
    pytest.importorskip("fastexcel")
    with pytest.importorskip("xlsxwriter").Workbook(tmp_path / "x.xlsx") as book:
        page = book.add_worksheet()
        filler = [(k + 100, 0.5) for k in range(150)]
        for k, row in enumerate([["Our study"], [], ["id", "level"], *filler, *zip(IDS, LEVEL, strict=True)]):
            page.write_row(k, 0, row)
    assert read(tmp_path / "x.xlsx").phenotype.values.tolist() == LEVEL
    with pytest.raises(ra.InputError, match="not a whole Excel"):
        read((tmp_path / "x.xlsx").read_bytes()[:-100], "cut.xlsx")


@pytest.mark.parametrize(
    ("cells", "options", "expected", "coding"),
    [
        ("1 0 0 1 1 0", {}, STATUS, "1 = case, 0 = control"),
        ("2 1 1 2 2 1", {}, STATUS, "2 = case, 1 = control"),
        ("2 1 0 -9 2.0 1.0", {}, [1, 0, 1, 0], "2 = case, 1 = control, 0 = missing"),
        ("1 0 -9 NA 1.0 -9.0", {}, [1, 0, 1], "1 = case, 0 = control"),
        ("Case CONTROL control case . Control", {}, [1, 0, 0, 1, 0], "case = case, control = control"),
        ("affected Unaffected no YES true FALSE", {}, STATUS, "affected or yes or true = case"),
        ("CD ok ok cd CD ok", {"case": "CD"}, STATUS, "cd = case, ok = control"),
        ("CD ok UC IBD CD ok", {"case": "CD,UC", "control": "ok"}, [1, 0, 1, 1, 0], "ibd = missing"),
        ("1 2 2 1 0 2", {"case": 1}, [1, 0, 0, 1, 0], "1 = case, 2 = control, 0 = missing"),
        ("1 0 9 1 1 0", {"missing": "9"}, [1, 0, 1, 1, 0], "1 = case"),
        ("0 1 2 0 1 2", {"trait_type": "quantitative"}, [0, 1, 2, 0, 1, 2], "numbers"),
        ("1 5 9 1 -9 5", {"trait_type": "ordinal"}, [0, 1, 2, 0, 1], "numbers"),
        ("none Bad mild NA bad none", {"levels": "none,mild,bad"}, [0, 2, 1, 2, 0], "none < mild < bad"),
        ("1,5 -9 0 2,25 1e3 −4", {}, [1.5, 0, 2.25, 1000, -4], "numbers"),
        ("20 -999 30 -9 5 7", {"missing": "-999,-9"}, [20, 30, 5, 7], "numbers"),
        ("20 99 30 80 5 7", {}, [20, 99, 30, 80, 5, 7], "numbers"),
        ("-8 -9 0 3 5 7", {"missing": "NA"}, [-8, -9, 0, 3, 5, 7], "numbers"),
    ],
)
def test_codings(read, cells, options, expected, coding):
    study = read(column(*cells.split()), **options)
    assert study.phenotype.values.tolist() == expected
    assert coding in dict(study.audit["summary"])["Trait"]


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        (column(1, 1, 1, 1, -9, 1), {}, "no controls"),
        (column(0, 0, 0, 0, 0, 0), {}, "no cases"),
        (rows("{id} {y}", "id y\nungenotyped 2\n"), {}, r"2 = case, 1 = control.*no cases"),
        (column(*["CD", "ok", "ok", "CD", "CD", "ok"]), {}, "holds CD, ok.*--case"),
        (column(*["case", "control", "contrl", "case", "case", "control"]), {}, "line 3: y is 'contrl'"),
        (column(*["CD", "ok", "UC", "CD", "CD", "ok"]), {"case": "CD"}, "--control"),
        (column(*["CD", "ok", "ok", "CD", "CD", "ok"]), {"case": "UC"}, "'UC' is not the label"),
        (column(1, 0, 9, 1, 1, 0), {}, "line 3: y is '9'.*--missing"),
        (column(1.5, 2.5, "<0.1", 3, 4, 5), {}, "line 3: y is '<0.1', which is not a number"),
        (column("1,234", 2, 30, 4, 50, 6), {}, "decimals or thousands"),
        (column(-8, -9, 0, 3, 5, 7), {}, "--missing NA"),
        (column(21.5, 30, -999, 25, 27, 999), {}, "line 3: y is '-999'.*--missing=-999"),
        (column(*STATUS, age=[31, 42, 53, "999.0", 45, 66]), {"covariates": "age"}, "line 4: age is '999.0'"),
        (column(*"abcabd"), {"levels": "a,b,c"}, "'d', which is not among --levels"),
        (column(*STATUS, bmi=LEVEL), {}, "several possible traits: y, bmi"),
        (column(*STATUS), {"trait": "z"}, "no column is named 'z'. Choose from y"),
        (column(*STATUS), {"trait": "y", "covariates": "y"}, "y is the trait"),
        (column(*STATUS, age=[1, 2, 3, "4y", 5, 6]), {"covariates": "age"}, "'4y'.*--categorical"),
        (TABS + "007\t0\n", {}, "lines 2 and 8: 007 is listed twice"),
        ("id y\n7 1\n8 0\n", {}, "no ID matches.*has 7, 8.*has 007.*leading zeros"),
        (rows("{id} {y} 5", "id y age\n").replace("NA 0 5", "NA 5"), {}, "line 4: has 2 cells, where 3"),
        (rows("{id},{y},5", "id,y\n"), {}, "line 2: has 3 cells, where 2"),
        (rows("{id},{y}", "id,y\n").replace("1e5", '"1e5'), {}, "quote"),
        (rows("{id},{y},{y}", "id,y,y\n"), {}, "more than one column named 'y'"),
        ("", {}, "has no rows"),
        (b"id y\n\x01\x02\x03", {}, "is not text"),
        (None, {}, "holds no phenotypes"),
    ],
)
def test_refusals(read, sheet, options, message):
    with pytest.raises(ra.InputError, match=message):
        read(sheet, **options)


def test_unmatched_ids_are_listed_on_both_sides(read):
    audit = read("id y\n007 1\nNA 0\nx 1\n7 0\n").audit
    assert audit["sheet"]["not_genotyped"] == ["7", "x"]
    assert audit["people"]["dropped"] == {"not in the sheet": ["1e5", "Søren_1", "1.10", "1.1"]}
    assert "The sheet has x, 7;" in audit["warnings"][0] and "has 1e5, Søren_1" in audit["warnings"][0]


@pytest.mark.parametrize(
    ("families", "ids", "text", "expected"),
    [
        (["f", "g"], ["a", "b"], "FID IID y\n0 b 1\n0 a 0\n", [1, 0]),
        (["f", "g"], ["a", "a"], "FID IID y\ng a 1\nf a 0\n", [1, 0]),
        (["f", "g"], ["a", "a"], "g a 1\nf a 0\n", [1, 0]),
        (["B", "x"], ["x", "x"], "id y\nx 1\nB_x 0\n", [1, 0]),
        (["", ""], ["f_a", "g_a"], "FID IID y\ng a 1\nf a 0\n", [1, 0]),
        (["", ""], ["f_a", "g_a"], "g a 1\nf a 0\n", [1, 0]),
        (["", ""], ["f_a", "b"], "id y\na 1\nb 0\n", [-1, 1]),
        ([""] * 3, ["1", "2", "3"], "row sample y\n1 3 1\n2 1 2\n3 2 1\n", [1, 2, 0]),
        ([""] * 3, ["1", "2", "3"], "1 3 1\n2 1 2\n3 2 1\n", [1, 2, 0]),
        ([""] * 3, ["1", "2", "3"], "Batch 3 export\nid y\n3 1\n1 2\n2 1\n", [1, 2, 0]),
    ],
)
def test_matching(tmp_path, families, ids, text, expected):
    assert join_sheet(read_table(write(tmp_path / "s", text)), People("x", families, ids)).row_of.tolist() == expected


def test_ambiguous_ids_are_refused(tmp_path):
    with pytest.raises(ra.InputError, match="could be f_a or g_a"):
        join_sheet(read_table({"id": ["a"], "y": [1]}), People("x", ["f", "g"], ["a", "a"]))
    table, people = read_table({"a": [1, 2], "b": [2, 1], "y": [0, 0]}), People("x", ["", ""], ["1", "2"])
    with pytest.raises(ra.InputError, match="--id-column"):
        join_sheet(table, people)
    assert join_sheet(table, people, "b").row_of.tolist() == [1, 0]


def test_covariates_and_strata(read, tmp_path):
    sheet = column(*STATUS, height=[1, 2, 3, 4, 5, "NA"], ward=list("aAbbab"), lot=[1, 3, 3, 1, 1.0, 3], copies=STATUS)
    study = read(sheet, covariates="HEIGHT,ward", categorical="lot", strata="ward")
    assert study.phenotype.covariates.tolist() == [[1, 0, 0], [2, 0, 1], [3, 1, 1], [4, 1, 0], [5, 0, 0]]
    assert study.phenotype.strata.tolist() == [0, 0, 1, 1, 0]
    assert study.audit["people"]["dropped"] == {"height missing": ["1.1"]}
    for header in ("", "#FID IID PC1 PC2 PC3\n"):
        second = write(tmp_path / "x.eigenvec", rows("0 {id} 0.{k} -{k} {k}e-3", header))
        assert list(read(TABS, covariate_file=second).audit["covariates"]) == ["PC1", "PC2", "PC3"]
        assert read(TABS, covariate_file=second, covariates="PC1-PC2").phenotype.covariates[3].tolist() == [0.3, -3]


def test_psi(read):
    sheet = {"id": IDS, "p0": [0.1, 0.9] * 3, "p1": [0.2, 0.8] * 3, "p2": [0.4, 0.6, 0.4, 0.6, 0.4, None]}
    phenotype = read(sheet, trait="p0,p1,p2", trait_type="psi").phenotype
    assert phenotype.kind == "psi" and phenotype.values.tolist() == ([[0.1, 0.2, 0.4], [0.9, 0.8, 0.6]] * 3)[:5]


@needs_outside
@pytest.mark.parametrize(
    ("name", "skip", "id_place", "place", "heading"),
    [
        ("eagle/phased.sample", 2, 1, 2, "missing"),
        ("gemma/mouse_hs1940.fam", 0, 1, 8, "PHENO4"),
        ("bed-reader/small.fam", 0, 1, 5, "PHENO1"),
        ("haptools/simple.covar", 1, 0, 2, "age"),
        ("haptools/simple.pheno", 1, 0, 1, "height"),
        ("haptools/simple.na.pheno", 1, 0, 2, "bmi"),
        ("regenie/covariates.txt", 1, 1, 2, "V1"),
        ("regenie/covariates.txt.gz", 1, 1, 4, "V3"),
        ("regenie/covariates_wBin.txt", 1, 1, 6, "V5"),
        ("regenie/example.psam", 1, 1, 3, "PHENO1"),
        ("regenie/example_3chr.sample", 2, 1, 4, "PHENO1"),
        ("regenie/phenotype.txt", 1, 1, 3, "Y2"),
        ("regenie/phenotype_bin.txt", 1, 1, 2, "Y1"),
        ("regenie/phenotype_bin.txt.gz", 1, 1, 2, "Y1"),
        ("regenie/phenotype_bin_wNA.txt", 1, 1, 2, "Y1"),
        ("saige/pheno_1000samples.txt", 1, 3, 0, "y"),
        ("saige/pheno_1000samples.txt_withdosages_withBothTraitTypes.txt", 1, 4, 1, "y_binary"),
    ],
)
def test_public_sheets(name, skip, id_place, place, heading):
    path = OUTSIDE / "formats" / name
    data = gzip.decompress(path.read_bytes()) if name.endswith(".gz") else path.read_bytes()
    body = [line.split() for line in data.decode().splitlines()[skip:]][::-1]
    sheet = join_sheet(read_table(path), People("x", [""] * len(body), [row[id_place] for row in body]))
    assert sheet.column(heading).cells == [row[place] for row in body] and not sheet.strangers
