"""`retroarg scan` and `retroarg merge`."""

import json
import signal
import subprocess
import sys

import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import INTERRUPTED, run
from allel_retroarg.engine import chunks
from allel_retroarg.errors import InputError
from tests.engine.studies import MODEL, assert_identical, make_study, write_files

SCAN = ["scan", "study.vcf", "--pheno", "sheet.csv", "--permutations", "99", "--no-figures", "--threads", "1"]
INPUTS = {"study.vcf", "study.bed", "study.bim", "study.fam", "sheet.csv", "shuffled.csv"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(make_study(1, 160, 50, ("1", "2"), [("1", 250_000), ("2", 250_000)], carriers=0.4), tmp_path)
    return tmp_path


def new_files(folder):
    return {path.name for path in folder.iterdir()} - INPUTS


def in_python(**options):
    return ra.scan(ra.read_study("study.vcf", pheno="sheet.csv"), permutations=99, **options)


def fail_on_contig_2(monkeypatch, error):
    score = chunks._score

    def failing(chunk, *rest):
        if chunk.markers.chrom == "2":
            raise error
        return score(chunk, *rest)

    monkeypatch.setattr(chunks, "_score", failing)


def test_the_command_writes_what_python_returns_and_sums_it_up(folder, capsys):
    assert run([*SCAN, "--figures", "--threads", "2", "--out", "run"]) == 0
    record = json.loads((folder / "run.run.json").read_text())
    result = in_python(seed=record["seed"])
    assert_identical(ra.export.read_results("run"), result)
    assert new_files(folder) == {path.name for path in ra.export.output_paths("run")}
    shown = capsys.readouterr().out
    for text in ("80 cases", "80 controls", "status", f"seed {record['seed']}", f"{result.peaks['pos'][0]:,}"):
        assert text in shown


def test_a_model_is_given_by_options(capsys):
    model = ["--disease-frequency", "0.1", "--penetrance", "0.01,0.05,0.2", "--generations", "100"]
    assert run([*SCAN, "--method", "lod", "--window", "4", *model, "--seed", "3", "-q", "--out", "run"]) == 0
    assert_identical(ra.export.read_results("run"), in_python(method="lod", window=4, model=MODEL, seed=3))
    assert not capsys.readouterr().out


def test_conditions_name_markers_and_saved_peaks(capsys):
    assert run([*SCAN, "--seed", "1", "--out", "first"]) == 0
    conditions = ["--condition", "m7", "--condition-peak", "first:2"]
    assert run([*SCAN, "--seed", "1", *conditions, "--out", "second"]) == 0
    expected = in_python(seed=1, condition=["m7", in_python(seed=1).copies(2)])
    assert_identical(ra.export.read_results("second"), expected)
    assert run([*SCAN, *conditions, "--out", "first"]) == 1
    assert "would be overwritten" in capsys.readouterr().err


def test_runs_by_contig_merge_to_the_same_files(folder, capsys):
    for name, region in (("all", []), ("chr1", ["--region", "1"]), ("chr2", ["--region", "2"])):
        assert run([*SCAN, *region, "--seed", "1", "--out", name]) == 0
    assert run(["merge", "chr2.run.json", "chr1", "--out", "merged"]) == 0
    for ending in ("scan.tsv", "peaks.tsv", "carriers.tsv", "founders.tsv", "single_marker.tsv", "peaks.bed"):
        assert (folder / f"merged.{ending}").read_bytes() == (folder / f"all.{ending}").read_bytes()
    assert run(["merge", "chr1", "--out", "some"]) == 1
    assert "No scan holds contig 2" in capsys.readouterr().err
    assert run(["merge", "chr1", "--partial", "--no-figures", "--out", "some"]) == 0
    assert run(["merge", "chr1", "chr2.run.json", "--out", "chr2"]) == 1
    assert "would be overwritten" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--method", "best"], "no method 'best'"),
        (["--window", "8"], "takes no window"),
        (["--method", "clod", "--window", "45"], "limit"),
        (["--region", "7"], "7"),
        (["--permutations", "-5"], "0 or more"),
        (["--penetrance", "0.1,0.2,0.3"], "Add --disease-frequency"),
        (["--disease-frequency", "0.1", "--penetrance", "0.1,high,2"], "penetrance must be"),
        (["--condition", "rs1"], "no marker 'rs1'"),
        (["--condition-peak", "absent:1"], "absent.run.json"),
        (["--out", "sheet.csv/run"], "cannot write"),
    ],
)
def test_a_mistake_gives_one_message_and_leaves_nothing(options, message, folder, capsys):
    assert run([*SCAN, "--cm-per-mb", "1", "--out", "results/run", *options]) == 1
    shown = capsys.readouterr()
    assert message in shown.err
    assert (shown.out, shown.err.count("Error: "), new_files(folder)) == ("", 1, set())


def test_an_input_is_protected_before_anything_is_read(folder, capsys):
    (folder / "sheet.csv").rename(folder / "run.scan.tsv")
    (folder / "study.vcf").write_text("not a VCF")
    assert run([*SCAN, "--pheno", "run.scan.tsv", "--out", "run"]) == 1
    assert "is an input and would be overwritten" in capsys.readouterr().err


def test_a_fault_found_halfway_leaves_no_result_and_costs_no_chunk(folder, monkeypatch):
    fail_on_contig_2(monkeypatch, InputError("damaged"))
    assert run([*SCAN, "--out", "results/run"]) == 1
    assert [path.name for path in folder.glob("results/*")] == ["run.checkpoint"]
    assert list(folder.glob("results/run.checkpoint/*/*.npz"))


def test_an_interrupted_run_outlives_a_mistake_then_resumes_and_cleans_up(folder, monkeypatch):
    with monkeypatch.context() as patch:
        fail_on_contig_2(patch, KeyboardInterrupt())
        assert run([*SCAN, "--out", "run"]) == INTERRUPTED
    assert new_files(folder) == {"run.checkpoint"}
    (saved,) = folder.glob("run.checkpoint/*/*.npz")
    assert run([*SCAN, "--condition", "rs1", "--out", "run"]) == 1
    assert run([*SCAN, "--out", "run"]) == 0
    result = ra.export.read_results("run")
    assert saved.parent.name.endswith(f"seed{result.settings['seed']}")
    assert_identical(result, in_python(seed=result.settings["seed"]))
    assert "run.checkpoint" not in new_files(folder)


STUCK = """
import time
from allel_retroarg.cli.main import main
from allel_retroarg.engine import chunks
chunks._score = lambda *_: print("scoring", flush=True) or time.sleep(300)
main()
"""


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_command_without_waiting_for_its_threads(how, folder, monkeypatch):
    (folder / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder / "scratch"))
    command = [sys.executable, "-c", STUCK, *SCAN, "--method", "clod", "--threads", "2", "--out", "run"]
    restore = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}  # a background job ignores it
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **restore) as process:
        try:
            assert "scoring" in process.stdout.readline()
            process.send_signal(how)
            error = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert process.returncode == INTERRUPTED
    assert "Interrupted" in error and "Traceback" not in error
    assert new_files(folder) == {"scratch"} and not list((folder / "scratch").iterdir())


def test_a_gap_among_scans_of_separate_files_is_refused(folder):
    parts = []
    for contig in ("1", "2", "4"):
        write_files(make_study(1, 160, 50, (contig,), [(contig, 250_000)], carriers=0.4), folder)
        parts.append(in_python(seed=1, fine_map=False))
    with pytest.raises(InputError, match="No scan holds contig 3,"):
        ra.merge(parts)
    assert ra.merge(parts, partial=True).table["chrom"].n_unique() == 3
