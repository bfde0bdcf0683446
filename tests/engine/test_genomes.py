"""Merged, resumed and distributed runs give the tables of one plain run."""

import errno
import os
import signal
import threading
from dataclasses import replace

import numpy as np
import pytest

import allel_retroarg as ra
from allel_retroarg.engine import checkpoint, chunks
from allel_retroarg.engine import run as execution
from allel_retroarg.errors import OutputError
from tests.engine.studies import METHODS, assert_identical, make_study

CONTIGS = ("1", "2", "10", "X")
GENOME = make_study(8, people=160, markers=30, contigs=CONTIGS, loci=[("2", 150_000), ("10", 200_000)], carriers=0.35)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("permutations", [0, 99])
def test_scans_of_each_contig_merge_to_one_scan(method, permutations):
    options = {"permutations": permutations, "refine": 3 * permutations}
    whole = GENOME.scan(method, **options)
    parts = [GENOME.contig(*names).scan(method, **options) for names in (["X"], ["1", "10"], ["2"])]
    for merged in (ra.merge(parts), ra.merge([ra.merge(parts[:2]), parts[2]])):
        assert_identical(merged, whole)
        assert merged.settings == whole.settings


@pytest.mark.parametrize("method", ["founder", "clod"])
def test_merging_drops_peaks_that_are_significant_on_their_own_contig_alone(method):
    contigs = tuple("123456")
    dropped = 0
    for seed in range(3):
        study = make_study(seed, markers=30, contigs=contigs, loci=[(c, 150_000) for c in contigs], carriers=0.14)
        parts = [study.contig(name).scan(method) for name in contigs]
        merged = ra.merge(parts)
        assert_identical(merged, study.scan(method))
        dropped += sum(part.p_value <= 0.05 for part in parts) > len(merged.peaks)
    assert dropped


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda part: part.scan(seed=2), "scan 2 has seed 2, but scan 1 has 1"),
        (lambda part: part.scan(permutations=50), "same permutations"),
        (lambda part: part.scan(window=3), "same window"),
        (lambda part: replace(part, y=~part.y).scan(), "differ in their samples"),
        (lambda part: part.scan(condition=np.arange(160) % 2), "differ in their samples"),
        (lambda part: part.scan(chrom="1"), "both hold contig 1"),
    ],
)
def test_scans_that_do_not_belong_together_are_refused(other, message):
    with pytest.raises(ra.InputError, match=message):
        ra.merge([GENOME.contig("1").scan(), other(GENOME.contig("2"))])


@pytest.fixture
def scored(monkeypatch):
    """The contig of each chunk that is really scored."""
    contigs, score = [], chunks._score
    monkeypatch.setattr(
        chunks, "_score", lambda chunk, *rest: contigs.append(chunk.markers.chrom) or score(chunk, *rest)
    )
    return contigs


def interrupt(study, folder, after, method="clod", **options):
    def stop(done, total, stage):
        if done == after:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.scan(method, checkpoint=folder, progress=stop, **options)


@pytest.mark.parametrize("method", METHODS)
def test_an_interrupted_scan_resumes_with_its_chosen_seed(method, tmp_path, scored):
    interrupt(GENOME, tmp_path, 2, method, seed=None)
    resumed = GENOME.scan(method, checkpoint=tmp_path, seed=None, threads=2)
    assert sorted(scored) == sorted(CONTIGS)
    assert_identical(resumed, GENOME.scan(method, seed=resumed.settings["seed"]))


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 2},
        {"window": 3},
        {"permutations": 50},
        {"strata": np.arange(160) % 2},
        {"phased": True},
        {"cm": ra.GeneticMap.constant(2)},
        {"allele_frequency": np.full(120, 0.4)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_chunks_of_other_options_are_not_used(change, tmp_path, scored):
    interrupt(GENOME, tmp_path, 3)
    scored.clear()
    resumed = GENOME.scan(checkpoint=tmp_path, **change)
    assert scored == list(CONTIGS)
    assert_identical(resumed, GENOME.scan(**change))


def test_chunks_of_another_format_version_are_not_used(tmp_path, scored, monkeypatch, caplog):
    interrupt(GENOME, tmp_path, 3)
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", checkpoint.FORMAT_VERSION + 1)
    GENOME.scan(checkpoint=tmp_path)
    assert scored[3:] == list(CONTIGS)
    assert "They are not used" in caplog.text


def test_a_changed_call_or_a_damaged_file_costs_only_its_chunk(tmp_path, scored):
    GENOME.scan(checkpoint=tmp_path)
    (damaged,) = tmp_path.glob("*/3-*.npz")
    damaged.write_bytes(damaged.read_bytes()[:300])
    changed = replace(GENOME, g=GENOME.g.copy())
    changed.g[40, 0] = -1
    resumed = changed.scan(checkpoint=tmp_path)
    assert scored[4:] == ["2", "X"]
    assert len(list(tmp_path.glob("*/*"))) == 4
    assert_identical(resumed, changed.scan())


def test_a_full_disk_is_named_and_leaves_the_saved_chunks_whole(tmp_path, scored, monkeypatch):
    def fill(path, **_):
        path.write_bytes(b"PK")
        raise OSError(errno.ENOSPC, "No space left on device")

    interrupt(GENOME, tmp_path, 2)
    with monkeypatch.context() as patch, pytest.raises(OutputError, match=r"No space left.*Free some space"):
        patch.setattr(np, "savez", fill)
        GENOME.scan(checkpoint=tmp_path)
    scored.clear()
    resumed = GENOME.scan(checkpoint=tmp_path)
    assert scored == ["10", "X"]
    assert_identical(resumed, GENOME.scan())


def test_an_interruption_does_not_wait_for_the_chunks_in_hand():
    release, finished = threading.Event(), []
    tasks = [lambda job: None] + [lambda job: finished.append(release.wait(20))] * 5
    with pytest.raises(KeyboardInterrupt), execution.runner(None, threads=2) as run:
        for _ in run(tasks, "Scanning"):
            raise KeyboardInterrupt
    assert not finished
    release.set()


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


@pytest.mark.parametrize("method", ["founder", "plod"])
def test_dask_gives_the_same_tables(method, client, scored):
    on_dask = GENOME.scan(method, scheduler=client, refine=300)
    assert not scored
    assert_identical(on_dask, GENOME.scan(method, refine=300))


def test_dask_resumes_by_address_and_survives_the_loss_of_the_worker_that_holds_the_job(client, tmp_path):
    contigs = tuple(map(str, range(24)))
    study, killed = make_study(9, markers=20, contigs=contigs), []

    def kill(done, total, stage):
        if done == 3:
            holders = next(workers for key, workers in client.who_has().items() if key.startswith("retroarg-job"))
            killed.extend(client.run(os.getpid, workers=holders[:1]).values())
            os.kill(killed[0], signal.SIGKILL)

    interrupt(study, tmp_path, 2, "plod")
    result = study.scan("plod", scheduler=client.scheduler.address, checkpoint=tmp_path, progress=kill)
    assert killed
    assert_identical(result, study.scan("plod"))


def test_an_address_that_is_not_one_is_named():
    pytest.importorskip("distributed")
    with pytest.raises(ra.InputError, match="No Dask scheduler answers at nonsense://"):
        GENOME.scan(scheduler="nonsense://127.0.0.1")
