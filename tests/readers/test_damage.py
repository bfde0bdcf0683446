"""Damaged files never crash the interpreter, hang, or give a shorter study in silence."""

import subprocess
import sys

import pytest

import allel_retroarg as ra
from tests.readers.naive import toy, write
from tests.support import ROOT


def test_fuzzed_inputs(tmp_path):
    pytest.importorskip("pgenlib"), pytest.importorskip("zarr"), pytest.importorskip("bgen")
    command = [sys.executable, "-X", "faulthandler", "-m", "tests.readers.fuzz", tmp_path, "1", "16"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600, check=False)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout[-200:]
    assert done.stdout.endswith("refused\n")


@pytest.mark.parametrize(
    ("main", "suffix", "edit", "message"),
    [
        ("bed", ".fam", lambda data: data.split(b"\n", 1)[1], r"x.fam: has fewer lines"),
        ("bed", ".bim", lambda data: data.split(b"\n", 1)[1], "39 markers of x.bim"),
        ("bed", ".bim", lambda data: data.replace(b"\t3000\t", b"\t3kb\t"), "x.bim, line 3: the position is '3kb'"),
        ("bed", ".bed", lambda data: data[:-6], "cut short"),
        ("bed", ".bed", lambda data: b"1\t0\t100\n", "--regions-file"),
        ("pgen", ".pgen", lambda data: data[:-3], "cut short"),
        ("pgen", ".psam", lambda data: data.rsplit(b"\n", 2)[0], "does not go with"),
        ("ped", ".ped", lambda data: data[:-9], "x.ped, line 22: has 76 alleles"),
    ],
)
def test_plink_files_that_do_not_agree(tmp_path, main, suffix, edit, message):
    path = getattr(toy(), main)(tmp_path / f"x.{main}")
    write(path.with_suffix(suffix), edit(path.with_suffix(suffix).read_bytes()))
    with pytest.raises(ra.InputError, match=message):
        ra.read_study(path)


def test_a_cut_zarr_chunk_never_reaches_the_codec(tmp_path):
    data = toy()
    chunk = data.vcz(tmp_path / "x.vcz") / "call_genotype/1.0.0"
    write(chunk, chunk.read_bytes()[:-5])
    with pytest.raises(ra.InputError, match=r"1.0.0: is cut short"):
        ra.read_study(tmp_path / "x.vcz", data.sheet())


def test_files_that_are_absent(tmp_path):
    data = toy()
    store, bed = data.vcz(tmp_path / "x.vcz"), data.bed(tmp_path / "x.bed")
    (store / "call_genotype/0.0.0").unlink()
    bed.with_suffix(".bim").unlink()
    for path, message in ((store, "incomplete"), (bed, "x.bim"), (tmp_path / "y.bcf", "no such"), (tmp_path, "folder")):
        with pytest.raises(ra.InputError, match=message):
            ra.read_study(path, data.sheet())
