import json
from pathlib import Path

import pytest
from PIL import Image

from allel_retroarg import export
from allel_retroarg.cli.main import run
from tests.export.made import make_result
from tests.support import ROOT


@pytest.fixture(autouse=True)
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    export.write_results(make_result(("chr1", "chr2"), peaks=2), "run.1", figures=False)
    Path("genes.bed").write_text("1\t2300000\t2400000\tINSIDE\n2\t0\t9\tELSEWHERE\n")


def test_report_redraws_and_leaves_the_run_as_it_was():
    record, table = json.loads(Path("run.1.run.json").read_text()), Path("run.1.scan.tsv").stat()
    assert run(["report", "run.1", "--genes", "genes.bed", "--gwas"]) == 0
    assert "INSIDE" in Path("run.1.html").read_text("utf-8") and Path("run.1.gwas").exists()
    after = json.loads(Path("run.1.run.json").read_text())
    assert after | {"outputs": None} == record | {"outputs": None}
    assert Path("run.1.scan.tsv").stat().st_mtime_ns == table.st_mtime_ns

    # What the report added is known to be this run's, so the next run clears it away.
    written = export.write_results(make_result(), "run.1", figures=False)
    assert set(Path().glob("run.1*")) == set(written)


@pytest.mark.parametrize(
    ("options", "shown", "absent"),
    [
        ([], "Chromosome", "Position"),
        (["--peak", "2"], "Shared segments", "Position on chr1"),
        (["--region", "1:2,000,000-3,000,000", "--genes", "genes.bed", "--no-markers"], "INSIDE", "Single marker"),
        (["--kind", "carriers"], "Cases (", "LOD"),
        (["--kind", "qq"], "λ = 1.04", "LOD"),
    ],
)
def test_plot_draws_what_is_asked(options, shown, absent):
    assert run(["plot", "run.1", "--out", "figure.svg", *options]) == 0
    picture = Path("figure.svg").read_text("utf-8")
    assert shown in picture and absent not in picture


def test_figures_are_180_mm_wide_with_embedded_truetype():
    assert run(["plot", "run.1", "--out", "a.PNG", "--dpi", "100"]) == run(["plot", "run.1", "--out", "a.pdf"]) == 0
    with Image.open("a.PNG") as image:
        assert image.width == 709
    assert b"/FontFile2" in Path("a.pdf").read_bytes() and b"/Type3" not in Path("a.pdf").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("report other", "other.run.json: cannot be read"),
        ("report run.1 --genes none.gtf", "none.gtf"),
        ("plot run.1 --out a.gif", "End it in .png, .pdf or .svg"),
        ("plot run.1 --out a.png --dpi 90000", "from 30 to"),
        ("plot run.1 --out a.png --region chr3", "chr1, chr2"),
        ("plot run.1 --out a.png --peak 0", "from 1 to 2"),
        ("plot run.1 --out a.png --kind qq --peak 1", "--peak does not apply to --kind qq"),
    ],
)
def test_a_mistake_gives_one_message_and_no_file(arguments, message, capsys):
    before = set(Path().iterdir())
    assert run(arguments.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and set(Path().iterdir()) == before


@pytest.mark.parametrize("method", ["founder", "clod"])
def test_a_real_scan_is_saved_whole_and_redrawn_the_same(method):
    data = ROOT / "data"
    inputs = [data / "example.vcf.gz", "--pheno", data / "example.pheno.tsv", "--map", data / "example.map.gz"]
    options = ["--region", "20:2.4-3.5Mb", "--method", method, "--permutations", "99", "--seed", "1", "--out", "real"]
    assert run(["scan", *map(str, inputs), *options]) == 0
    before = {path: path.read_bytes() for path in export.output_paths("real")}
    assert b"503 IDs matched" in before[Path("real.html")]
    assert (b"Shortlist to sequence" in before[Path("real.html")]) == (method == "founder")
    assert run(["report", "real"]) == 0
    assert before == {path: path.read_bytes() for path in export.write_results(export.read_results("real"), "real")}
