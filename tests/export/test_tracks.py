import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allel_retroarg import export
from allel_retroarg.errors import InputError, MissingExtraError, OutputError
from tests.export.made import AWKWARD_IDS, make_result
from tests.export.naive import nearest_score, read_bed

CONTIGS = ("chr2", "chr10", "chrX", "gi|9|x.1")
RESULT = make_result(CONTIGS, peaks=3, ids=AWKWARD_IDS)


def with_curve(pos, lod, length=None):
    table = pl.DataFrame({"chrom": "c", "pos": pos, "lod": lod}, schema_overrides={"lod": pl.Float64})
    return replace(RESULT, table=table, contig_lengths={"c": length} if length else {})


def with_peak(**columns):
    return replace(RESULT, peaks=RESULT.peaks.head(1).with_columns(**columns))


def test_positions_become_zero_based_and_half_open():
    (row,) = read_bed(export.peaks_bed(with_peak(ci_start=1_000_001, pos=1_500_000, ci_end=2_000_000, lod=4.567)))
    assert row[1:] == (1_000_000, 2_000_000, "peak1_LOD4.57", "457", ".", "1499999", "1500000")
    assert export.bedgraph(with_curve([1], [2.5]), None) == "c\t0\t1\t2.5\n"
    assert export.bedgraph(with_curve([10, 20], [1, -2]), None) == "c\t9\t15\t1.0\nc\t15\t20\t-2.0\n"


def test_carriers_keep_their_segments_and_names():
    rows = read_bed(export.carriers_bed(RESULT), RESULT.contig_lengths)
    chrom = dict(RESULT.peaks.select("peak", "chrom").rows())
    wanted = {
        (chrom[r["peak"]], r["segment_start"] - 1, min(r["segment_end"], 5_000_000), f"peak{r['peak']}:{r['sample']}")
        for r in RESULT.carriers.to_dicts()
        if r["probability"] >= 0.5
    }
    assert {(*row[:3], unquote(row[3])) for row in rows} == wanted
    assert not any(set(row[3]) & set("<>\"'=;") for row in rows)
    assert {row[8] for row in rows} == {"213,94,0", "86,180,233"}


@pytest.mark.parametrize(("lod", "score"), [(-3.0, 0), (0.004, 0), (3.0, 300), (812.5, 1000), (math.inf, 1000)])
def test_a_bed_score_is_a_whole_number_from_0_to_1000(lod, score):
    assert read_bed(export.peaks_bed(with_peak(lod=lod)))[0][4] == str(score)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    scores=st.dictionaries(st.integers(1, 40), st.sampled_from([-7.25, 0, 1.5, 900, math.nan, -math.inf]), min_size=1),
    length=st.none() | st.integers(1, 50),
)
def test_cells_give_each_base_its_nearest_score(scores, length):
    result = with_curve(list(scores), [float(score) for score in scores.values()], length)
    rows = read_bed(export.bedgraph(result), result.contig_lengths, disjoint=True)
    painted = {base: float(value) for _, start, end, value in rows for base in range(start + 1, end + 1)}
    for base in range(1, (length or 50) + 1):
        assert painted.get(base) == nearest_score(scores, base)


def test_a_gap_in_the_scan_is_a_gap_in_the_track():
    rows = read_bed(export.bedgraph(with_curve([100, 200, 300, 5_000_000, 5_000_100], [1, 2, 3, 4, 5])))
    assert [row[1:3] for row in rows[2:4]] == [(250, 300), (4_999_999, 5_000_050)]


def test_positions_past_the_contig_are_reported(caplog):
    assert len(read_bed(export.bedgraph(with_curve([10, 20, 90], [1, 2, 3], length=30)))) == 2
    assert "1 scored positions lie past" in caplog.text


def test_intervals_are_clipped_to_the_contig():
    (row,) = read_bed(export.peaks_bed(with_peak(ci_start=-5, ci_end=9_000_000)))
    assert row[1:3] == (0, 5_000_000)


def test_the_track_line_is_for_browsers_and_keeps_names_as_text():
    first, rest = export.bedgraph(RESULT, 'a" url="x\n<b>\t').split("\n", 1)
    assert first.startswith("track type=bedGraph ") and first.endswith(" windowingFunction=maximum")
    assert unquote(re.search(r'name="([^"=<\t]*)" description', first)[1]) == 'a" url="x\n<b>\t'
    assert rest == export.bedgraph(RESULT, None) and rest.startswith("chr10\t")


def test_gwas_has_its_header_first_and_raw_positive_p_values():
    columns = {"p_asymptotic": pl.Series([0.0, 0.25, math.nan]), "id": pl.Series([None, "a b", "c"])}
    single = RESULT.single_marker.head(3).with_columns(**columns)
    header, *rows = (line.split("\t") for line in export.gwas(replace(RESULT, single_marker=single)).splitlines())
    assert header == ["CHR", "BP", "SNP", "P"]
    assert rows[0][:3] == ["chr2", "1003750", "chr2:1003750"] and 0 < float(rows[0][3]) < 1e-300
    assert rows[1:] == [["chr2", "1011250", "a%20b", "0.25"]]
    assert export.gwas(RESULT, "scan").count("\n") == 1 + RESULT.table.height
    assert export.gwas(make_result(permutations=0), "scan") == "CHR\tBP\tSNP\tP\n"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("tracks") / "run"
    export.write_results(RESULT, prefix, figures=False)
    return prefix


def output(*command):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert not done.stderr
    return done.stdout


TRACKS = pytest.mark.parametrize("ending", ["lod.bedgraph", "peaks.bed", "carriers.bed"])


@TRACKS
@pytest.mark.skipif(not shutil.which("bedtools"), reason="bedtools is not installed")
def test_bedtools_accepts_the_tracks_as_sorted(prefix, ending):
    path = prefix.with_name(f"run.{ending}")
    rows = read_bed(path.read_text("utf-8"), RESULT.contig_lengths)
    assert (
        rows
        and read_bed(output("bedtools", "intersect", "-nonamecheck", "-sorted", "-u", "-a", path, "-b", path)) == rows
    )
    if ending == "lod.bedgraph":
        assert len(read_bed(output("bedtools", "merge", "-d", "-1", "-i", path))) == RESULT.table.height


@TRACKS
@pytest.mark.skipif(not (shutil.which("tabix") and shutil.which("bgzip")), reason="tabix is not installed")
def test_htslib_indexes_the_tracks_and_finds_the_peak(prefix, ending):
    path = f"{prefix}.{ending}"
    output("bgzip", "-k", path)
    output("tabix", "-0", "-s1", "-b2", "-e3", f"-S{int(ending == 'lod.bedgraph')}", f"{path}.gz")
    top = RESULT.peaks.row(0, named=True)
    rows = read_bed(output("tabix", f"{path}.gz", f"{top['chrom']}:{top['pos']}-{top['pos']}"))
    if ending == "lod.bedgraph":
        assert [float(row[3]) for row in rows] == [pytest.approx(top["lod"], abs=1e-6)]
    else:
        assert rows and all(row[3].startswith("peak1") for row in rows)


def test_bigwig_holds_the_cells(tmp_path):
    pybigtools = pytest.importorskip("pybigtools")
    export.write_bigwig(with_curve([10, 20, 30, 40], [1.5, math.nan, -2, 1e300], 99), tmp_path / "a.bw")
    with pybigtools.open(str(tmp_path / "a.bw")) as stored:
        assert stored.chroms() == {"c": 99}
        assert list(stored.records("c")) == [(9, 15, 1.5), (25, 35, -2.0), (35, 40, pytest.approx(3.4e38))]


def test_a_bigwig_that_cannot_be_right_leaves_no_file(tmp_path, monkeypatch):
    pytest.importorskip("pybigtools")
    with pytest.raises(OutputError, match="no finite score"):
        export.write_bigwig(with_curve([10], [math.nan]), tmp_path / "a.bw")
    with pytest.raises(OutputError, match="up to 4,294,967,295"):
        export.write_bigwig(with_curve([2**33], [1.0]), tmp_path / "a.bw")
    with pytest.raises(InputError, match=r"End it in \.bw"):
        export.write_bigwig(RESULT, tmp_path / "a.txt")
    overlapping = pl.DataFrame({"chrom": "c", "start": [0, 5], "end": [10, 15], "lod": 1.0})
    monkeypatch.setattr("allel_retroarg.export.tracks.lod_cells", lambda _: overlapping)
    with pytest.raises(OutputError, match="could not be read back"):
        export.write_bigwig(RESULT, tmp_path / "a.bw")
    assert not list(tmp_path.iterdir())


def test_a_missing_extra_is_named_before_the_scan(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pybigtools", None)
    with pytest.raises(MissingExtraError, match=r"allel_retroarg\[pybigtools\]"):
        export.check_outputs(tmp_path / "run", bigwig=True)
