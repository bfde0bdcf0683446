"""The weights that are fitted to simulations. `python -m tests.verification.calibrate` writes their file."""

import json
from functools import cache
from pathlib import Path
from typing import Any

PATH = Path(__file__).with_name("fitted.json")


@cache
def fitted(section: str) -> dict[str, Any]:
    """One model's weights, by name."""
    return json.loads(PATH.read_text("ascii"))[section]
