"""Digests that tell whether two scans had the same inputs."""

import hashlib
import json
from typing import Any

import numpy as np


def digest(*parts: Any) -> str:
    """32 hexadecimal digits for a sequence of arrays and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).data)
        else:
            state.update(json.dumps([part], sort_keys=True).encode())
    return state.hexdigest()[:32]
