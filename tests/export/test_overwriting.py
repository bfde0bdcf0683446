"""Only this program's own outputs are ever replaced."""

import errno
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import numba
import pytest

import allel_retroarg as ra
from allel_retroarg.cli.main import COMMANDS, run
from allel_retroarg.errors import OutputError
from allel_retroarg.kernels.jit import kernel
from tests.export.made import make_result
from tests.support import ROOT

RELEASED = ROOT / "tests/data/released/737d15f"
SIMULATE = "simulate --cases 6 --markers 9 --ibd --trees --out s"
TWINS = "twins --mz '329 83; 95 83' --dz '201 94; 82 63' --intervals none --out t"
POWER = "power --cases 30 --markers 20 --replicates 2 --permutations 20 --methods single_marker --out p"
PLOTS = [f"plot saved --kind qq --out q.{kind}" for kind in ("png", "svg", "pdf")]
EXAMPLE = f"{ROOT}/data/example.vcf.gz --pheno {ROOT}/data/example.pheno.tsv"
SCAN = f"scan {EXAMPLE} --region 20:2.9-3Mb --method clod --permutations 9 --gwas --out notes"
SCAN += " --bigwig" * bool(find_spec("pybigtools"))
OTHERS = ["founder saved --out f", "report saved", f"replicate founder.json {EXAMPLE} --permutations 9 --out r"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("other"))
    monkeypatch.chdir(tmp_path)


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", [SIMULATE, TWINS, POWER, SCAN, *PLOTS, *OTHERS], ids=lambda text: text[:5])
def test_a_command_replaces_its_own_files_and_no_other(command, capsys):
    arguments, before = [*shlex.split(command), "-q"], contents()
    assert run(arguments) == run(arguments) == 0
    assert capsys.readouterr().out == ""
    written = set(contents()) - set(before)
    assert written
    for path in written:
        ours = path.read_bytes()
        path.write_text("pos\tchr\tcM\nmonths of work, and a word on allel_retroarg\n")
        mine = contents()
        assert run(arguments) == 1
        assert "would be overwritten" in capsys.readouterr().err and contents() == mine
        path.write_bytes(ours)


@pytest.mark.parametrize("command", [SIMULATE, TWINS, POWER, *PLOTS, *OTHERS], ids=lambda text: text[:5])
def test_the_files_of_the_first_release_are_replaced(command):
    shutil.copytree(RELEASED / "other", ".", dirs_exist_ok=True)
    assert run(shlex.split(command)) == 0


def test_an_edited_table_is_the_users():
    ra.export.write_results(make_result(), "saved", figures=False)
    with open("saved.peaks.tsv", "a") as file:
        file.write("my note\n")
    with pytest.raises(OutputError, match=r"saved\.peaks\.tsv.*changed since"):
        ra.export.write_results(make_result(), "saved", figures=False)


def test_a_bigwig_alone_is_known():
    pytest.importorskip("pybigtools")
    ra.export.write_bigwig(make_result(), "a.bw")
    ra.export.write_bigwig(make_result(positions=7), "a.bw")
    Path("a.bw").write_bytes(Path("a.bw").read_bytes()[:-30])
    with pytest.raises(OutputError, match="did not write it"):
        ra.export.write_bigwig(make_result(), "a.bw")


def test_every_command_takes_the_shared_options(capsys):
    for name in (name for names in COMMANDS.values() for name in names):
        assert run([name, "--help"]) == 0
        text = capsys.readouterr().out
        assert "-q, --quiet" in text and ("--threads" in text or name == "check"), name


def test_a_scans_command_line_can_be_checked(capsys):
    before = contents()
    assert run(["check", *shlex.split(SCAN)[1:], "--no-figures", "--threads", "1", "--refine", "100"]) == 0
    assert "133 cases" in capsys.readouterr().out and contents() == before


def test_an_impossible_age_is_refused_at_once(capsys):
    assert run(["simulate", "--generations", "1e9", "--out", "s"]) == 1
    assert "the limit is 10,000,000" in capsys.readouterr().err


def test_a_kernel_runs_when_its_cache_cannot_be_saved(monkeypatch, tmp_path):
    tried = []

    def full(*_):
        tried.append(True)
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("numba.core.caching.IndexDataCacheFile.save", full)
    assert kernel(lambda x: x + 1)(1) == 2 and tried
