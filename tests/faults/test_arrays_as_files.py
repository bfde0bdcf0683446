"""The same data give the same result, or the same refusal, as files and as arrays."""

import pickle

import allel
import dask.array
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import allel_retroarg as ra
from allel_retroarg.readers.arrays import as_study
from tests.readers.naive import toy

FAULTS = [
    "poor marker",
    "other array",
    "monomorphic",
    "no calls",
    "repeat",
    "unsorted",
    "males",
    "y",
    "nothing",
    "stray",
]
SCAN = {"permutations": 20, "seed": 1, "fine_map": False, "threads": 1}


def spoiled(seed, faults, name):
    rng, data = np.random.default_rng(seed), toy(markers=160, people=60, contigs=("1", name), missing=0.003, seed=seed)
    calls, rows, male = data.calls, rng.permutation(160), np.arange(60) < 30
    if "poor marker" in faults:
        calls[rows[0], :11] = -1
    if "other array" in faults:
        calls[np.ix_(rows[:48], data.status == 1)] = -1
    if "males" in faults:
        calls[80:, male, 1], data.status = calls[80:, male, 0], (rng.random(60) < 0.2 + 0.6 * male).astype(int)
    calls[rows[50:53] if "monomorphic" in faults else slice(None) if "nothing" in faults else []] = 0
    calls[rows[60:62] if "no calls" in faults else []] = -1
    data.pos[5] = data.pos[4 if "repeat" in faults else 5]
    data.chrom[-10:] = ["Y" if "y" in faults else name] * 10
    data.status[0] = 3 if "stray" in faults else data.status[0]
    if "unsorted" in faults:
        data.chrom, data.pos, data.calls = [data.chrom[k] for k in rows], [data.pos[k] for k in rows], calls[rows]
    return data, np.where(male, 1, 2)


def arrays_of(data, **more):
    count = len(data.pos)
    names = {"chrom": data.chrom, "samples": data.samples, "ids": [f"rs{k}" for k in range(count)]}
    return names | {"alleles": [("A", "C")] * count} | more


def outcome(read):
    try:
        study = read()
    except ra.InputError:
        return None
    calls, audit = study.genotypes.read(0, study.markers.height).alleles, study.audit
    checks = [audit[key] for key in ("markers", "calls", "x", "relatives")]
    return study.samples, study.markers.rows(), calls.tolist(), study.phenotype.values.tolist(), checks


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 99), st.sets(st.sampled_from(FAULTS), max_size=4), st.sampled_from("2XZ"), st.booleans())
def test_files_and_arrays_agree(tmp_path_factory, seed, faults, name, sexed):
    data, sexes = spoiled(seed, faults, name)
    vcf, sheet = data.vcf(tmp_path_factory.mktemp("x") / "x.vcf"), data.sheet() | ({"sex": sexes} if sexed else {})
    arrays = arrays_of(data, sex=sexes if sexed else None)
    from_arrays = outcome(lambda: as_study(data.calls, data.pos, data.status, arrays))
    assert from_arrays == outcome(lambda: ra.read_study(vcf, sheet))
    assert from_arrays is not None or faults & {"males", "nothing", "stray"}


@pytest.mark.parametrize("method", ["founder", "clod"])
def test_their_scans_agree(tmp_path, method):
    data, sexes = spoiled(1, {"poor marker", "other array", "monomorphic", "unsorted", "males"}, "30")
    files = ra.scan(ra.read_study(data.bed(tmp_path / "x.bed", sexes)), method=method, **SCAN)
    arrays = ra.scan(data.calls, data.pos, data.status, method=method, **SCAN, **arrays_of(data, sex=sexes))
    assert arrays.table.equals(files.table) and arrays.single_marker.equals(files.single_marker)


def test_values_for_each_variant_follow_their_markers():
    data = toy(people=60, contigs=("1",), missing=0)
    data.calls[3], data.calls[7, :11], kept = 0, -1, np.delete(np.arange(40), [3, 7])
    frequency, mutation, pos = np.linspace(0.2, 0.8, 40), np.linspace(0.001, 0.1, 40), np.array(data.pos)

    def scan(rows, method):
        model = ra.Model(0.1, (0.01, 0.1, 0.5), mutation_probability=mutation[rows])
        options = {"method": method, "model": model, "allele_frequency": frequency[rows], "window": 4, "chrom": "1"}
        return ra.scan(data.calls[rows], pos[rows], data.status, **options, **SCAN)

    assert scan(slice(None, None, -1), "clod").table.equals(scan(kept, "clod").table)
    assert scan(slice(None), "lod").settings["markers"] == 40


@pytest.mark.parametrize("kind", ["counts", "unknown length", "allel of unknown length", "h5py", "dask of h5py"])
def test_kinds_of_array(tmp_path, kind):
    data = toy(contigs=("1",))
    g, keep = data.calls, dask.array.ones(40, dtype=bool, chunks=7)
    if kind == "counts":
        g = allel.GenotypeArray(g).to_allele_counts()
    elif "h5py" in kind:
        g = pytest.importorskip("h5py").File(tmp_path / "x.h5", "w").create_dataset("GT", data=g, chunks=(7, 22, 2))
        g = allel.GenotypeDaskArray(g) if "dask" in kind else g
    else:
        g = dask.array.from_array(g, chunks=(7, 22, 2))[keep]
        g = allel.GenotypeDaskArray(g) if "allel" in kind else g
    study = as_study(g, data.pos, data.status, {})
    assert np.array_equal(pickle.loads(pickle.dumps(study.genotypes)).read(0, 40).alleles, np.sort(data.calls))


def test_a_cluster_that_lacks_the_package_is_named(monkeypatch):
    distributed, data = pytest.importorskip("distributed"), toy(contigs=("1",))
    monkeypatch.setattr("allel_retroarg.engine.run._PACKAGE", "a_package_that_is_absent")
    options = {"processes": False, "n_workers": 1, "dashboard_address": None}
    with distributed.Client(**options) as client, pytest.raises(ra.InputError, match="Install it on: scheduler"):
        ra.scan(data.calls, data.pos, data.status, method="lod", permutations=5, scheduler=client)
