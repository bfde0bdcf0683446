"""Where the tests find their data."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
KG = ROOT / "tests/data/kg_chr20"
# Public data whose licences keep them out of the repository; docs/developing.md lists them.
OUTSIDE = Path(os.environ.get("RETROARG_DATA", ROOT.parent / "shared/data"))
needs_outside = pytest.mark.skipif(
    not OUTSIDE.is_dir(), reason="RETROARG_DATA does not name the folder of outside data"
)


def outside(name):
    """The folder of one outside data set. A script that lacks it ends with a message, and never passes."""
    if not (OUTSIDE / name).is_dir():
        raise SystemExit(f"The data set {name!r} is not in {OUTSIDE}. Set RETROARG_DATA to the folder that holds it.")
    return OUTSIDE / name
