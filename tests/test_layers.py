"""Imports point down only, and the light entry points stay light."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter

import pytest

from tests.support import ROOT

PACKAGE = ROOT / "allel_retroarg"
LEVELS = [
    {"errors"},
    {"files", "digest", "fitted", "kernels"},
    {"model"},
    {"qc", "ascertainment"},
    {"readers"},
    {"haplotypes"},
    {"null"},
    {"methods"},
    {"engine"},
    {"finemap"},
    {"scan"},
    {"fine_map"},
    {"simulation"},  # power studies run scans
    {"export"},
    {"cli"},
]
LEVEL = {name: rank for rank, names in enumerate(LEVELS) for name in names}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")


def imports(path):
    """The full names of all that a module imports, at its top or within functions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path}: a relative import hides its layer"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_imports_point_down():
    upward = [
        f"{path.relative_to(ROOT)} imports {name}"
        for path in MODULES
        for name in imports(path)
        if name.startswith("allel_retroarg.")
        and (target := name.split(".")[1]) not in (layer(path), "__version__")
        and LEVEL.get(target, len(LEVELS)) >= LEVEL[layer(path)]
    ]
    assert not upward


def test_no_import_cycle_even_within_a_folder():
    names = {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in MODULES}
    graph = {
        name: {found for full in imports(path) for found in (full, full.rpartition(".")[0]) if found in names}
        for name, path in names.items()
    }
    assert len(list(TopologicalSorter(graph).static_order())) == len(names)  # raises CycleError, naming the modules


def test_no_folder_is_crowded():
    counts = Counter(path.parent.name for path in MODULES if path.name != "__init__.py")
    assert {folder: count for folder, count in counts.items() if count > 18} == {}


@pytest.mark.parametrize(
    ("libraries", "allowed"),
    [({"typer", "rich"}, {"cli"}), ({"numba"}, {"kernels"}), ({"polars"}, set(LEVEL) - {"kernels"})],
    ids=["terminal", "numba", "polars"],
)
def test_libraries_stay_in_their_layers(libraries, allowed):
    users = {layer(path) for path in MODULES for name in imports(path) if name.split(".")[0] in libraries}
    assert users <= allowed


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from allel_retroarg.cli.main import run; run(['scan', '--help'])", ["numpy", "polars", "pydantic", "rich"]),
        ("from allel_retroarg import scan", ["allel", "dask", "matplotlib", "scipy.stats", "pandas"]),
    ],
    ids=["help", "scan"],
)
def test_heavy_packages_load_only_when_needed(code, unwanted):
    check = f"{code}; import sys; sys.exit(', '.join(set({unwanted}) & set(sys.modules)) or 0)"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
