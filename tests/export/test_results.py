import csv
import errno
import json
import math
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from allel_retroarg import export
from allel_retroarg.errors import InputError, OutputError
from allel_retroarg.export.tables import column_types, format_table, parse_table
from tests.export.made import AWKWARD_IDS, make_result

RESULT = make_result(("007", "NA"), peaks=2, ids=AWKWARD_IDS)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def assert_same(one, other):
    for field in fields(one):
        a, b = getattr(one, field.name), getattr(other, field.name)
        if isinstance(a, pl.DataFrame):
            assert_frame_equal(a, b, check_exact=True)
        else:
            np.testing.assert_equal(a, b)


@pytest.fixture
def prefix(tmp_path):
    export.write_results(RESULT, tmp_path / "run.v1.2", figures=False)
    return tmp_path / "run.v1.2"


@pytest.mark.parametrize(
    "result",
    [
        RESULT,
        make_result(permutations=0, method="lod"),
        make_result(related=True),
        make_result(trait="quantitative", positions=1),
        replace(RESULT, carriers=pl.DataFrame(), founders=pl.DataFrame(), single_marker=RESULT.single_marker.clear()),
    ],
)
def test_a_result_comes_back_whole(result, tmp_path):
    export.write_results(result, tmp_path / "a", figures=False)
    assert_same(export.read_results(tmp_path / "a"), result)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.none() | st.text("=+-@'\"\t\r\n 07NA#é\ufeff", max_size=5), st.none() | st.floats())))
def test_any_text_and_float_survive_a_table(rows):
    frame = pl.DataFrame(rows, schema={"id": pl.String, "value": pl.Float64}, orient="row")
    assert_frame_equal(parse_table(format_table(frame), column_types(frame)), frame, check_exact=True)


def test_a_spreadsheet_finds_no_formula_and_other_ids_are_untouched(prefix):
    with open(f"{prefix}.carriers.tsv", newline="", encoding="utf-8") as file:
        samples = [row["sample"] for row in csv.DictReader(file, delimiter="\t")]
    changed = {before: after for before, after in zip(AWKWARD_IDS, samples, strict=False) if before != after}
    assert changed == {"=1+1": "'=1+1", "'=1+1": "''=1+1", "+A1": "'+A1", "@home": "'@home"}


def test_the_files_are_those_listed(tmp_path):
    pytest.importorskip("pybigtools")
    prefix = tmp_path / "new" / "run.v1.2"
    written = export.write_results(RESULT, prefix, bigwig=True, gwas=True)
    assert set(written) == set(export.output_paths(prefix, bigwig=True, gwas=True)) == set(prefix.parent.iterdir())
    promised = ["scan.tsv", "peaks.tsv", "carriers.tsv", "lod.bedgraph", "peaks.bed", "png", "html", "run.json"]
    assert {f"run.v1.2.{ending}" for ending in promised} < {path.name for path in export.output_paths(prefix)}

    # A plainer run under the same prefix leaves none of the first run's files behind.
    assert set(export.write_results(make_result(), prefix, figures=False)) == set(prefix.parent.iterdir())


def test_a_file_that_no_run_wrote_is_kept_with_a_warning(prefix, caplog):
    export.write_results(RESULT, prefix, figures=False, gwas=True)
    Path(f"{prefix}.gwas").write_text("edited")
    Path(f"{prefix}.png").write_text("mine")
    export.write_results(RESULT, prefix, figures=False)
    assert Path(f"{prefix}.gwas").read_text() == "edited" and Path(f"{prefix}.png").read_text() == "mine"
    assert not Path(f"{prefix}.scan.gwas").exists()
    assert caplog.text.count("is not from this run") == 2


def test_the_record_is_strict_json_with_its_version(tmp_path):
    result = make_result(permutations=0)
    result = replace(result, audit={"rate": math.nan, "count": np.int64(3)})
    export.write_results(result, tmp_path / "a", figures=False)
    record = json.loads((tmp_path / "a.run.json").read_text(), parse_constant=pytest.fail)
    assert (record["format_version"], record["seed"], record["p_value"]) == (2, 2**63 - 5, None)
    assert record["audit"] == {"rate": None, "count": 3} and record["versions"]["polars"] == pl.__version__


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "study.peaks.bed").write_text("genotypes")
    (tmp_path / "link.bed").symlink_to(tmp_path / "study.peaks.bed")
    result = replace(RESULT, audit={"inputs": [{"path": str(tmp_path / "link.bed"), "role": "genotypes"}]})
    before = contents(tmp_path)
    with pytest.raises(OutputError, match="is an input"):
        export.write_results(result, tmp_path / "study")
    with pytest.raises(OutputError, match="is an input"):
        export.write_results(RESULT, tmp_path / "study", inputs=[tmp_path / "link.bed"])
    assert contents(tmp_path) == before


def test_a_full_disk_leaves_the_earlier_run_whole(prefix, monkeypatch):
    before, write = contents(prefix.parent), Path.write_bytes

    def fill(path, content):
        if path.name.endswith("run.json"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill)
    with pytest.raises(OutputError, match="No space left"):
        export.write_results(make_result(), prefix, figures=False)
    assert contents(prefix.parent) == before


@pytest.mark.parametrize(
    ("name", "message"),
    [("folder/", "is a folder, not a prefix"), ("file/run", "cannot write in"), ("x" * 250, "too long")],
)
def test_a_bad_prefix_is_refused_before_the_scan(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises((InputError, OutputError), match=message):
        export.check_outputs(f"{tmp_path}/{name}")
    export.check_outputs(tmp_path / "new" / "run")
    assert list(contents(tmp_path)) == ["file"]


@pytest.mark.parametrize(
    ("ending", "change", "message"),
    [
        ("run.json", lambda text: b'{"format_version": 9}', "format version 9.*Upgrade"),
        ("run.json", lambda text: text[:200], "not a whole record"),
        ("run.json", lambda text: b"[]", "not a whole record"),
        ("run.json", lambda text: text.replace(b'"columns"', b'"c"'), "missing required field `columns`"),
        ("scan.tsv", lambda text: text[: text.index(b"\n", 900) + 1], "scan.tsv: is not the table"),
        ("scan.tsv", lambda text: text.replace(b"007\t", b"7\t"), "scan.tsv: is not the table"),
        ("peaks.tsv", lambda text: b"", "peaks.tsv: is not the table"),
        ("maxima.tsv", lambda text: b"\xff\xfe" + text, "maxima.tsv: is not the table"),
    ],
)
def test_changed_files_are_refused(prefix, ending, change, message):
    path = Path(f"{prefix}.{ending}")
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        export.read_results(prefix)


def test_a_copy_with_other_line_ends_is_the_same_result(prefix):
    for ending in ("scan.tsv", "peaks.tsv", "run.json"):
        path = Path(f"{prefix}.{ending}")
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(export.read_results(prefix), RESULT)


def test_any_of_a_runs_files_names_it(prefix):
    for ending in (".", ".run.json", ".scan.tsv"):
        assert export.read_results(f"{prefix}{ending}").p_value == RESULT.p_value
    with pytest.raises(InputError, match=r"other\.run\.json: cannot be read"):
        export.read_results(prefix.with_name("other"))


def test_tables_need_no_matplotlib_and_figures_no_pyplot(prefix):
    script = (
        "import sys; from allel_retroarg import export; result = export.read_results(sys.argv[1]);"
        "export.write_results(result, sys.argv[1], figures=False); assert 'matplotlib' not in sys.modules;"
        "export.write_results(result, sys.argv[1]); assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", script, prefix], check=True)
    assert Path(f"{prefix}.png").read_bytes().startswith(b"\x89PNG")
