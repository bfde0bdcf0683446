"""What Zarr does not check: that an array's chunks are there, and whole."""

import struct
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError

_SMALL_CHUNK = 1000  # values
_BLOSC_HEADER = struct.Struct("<12xI")  # ends with the length of the compressed chunk


def check_chunks(folder: Path, array: Any, *, seldom_zero: bool) -> bool:
    """Refuse a cut Blosc chunk, which the codec would read past the end of, and say whether all chunks are there.

    Zarr leaves out a chunk of zeros, and so reads a lost chunk as zeros. If the array is `seldom_zero`, as positions
    and genotypes are, only a small chunk is likely to be absent for that reason.
    """
    shape, sides = np.array(array.shape), np.array(array.shards or array.chunks)
    is_blosc = not array.shards and ["blosc" in type(codec).__name__.lower() for codec in array.compressors] == [True]
    complete = True
    for place in np.ndindex(*-(-shape // sides)):
        chunk = folder / array.metadata.encode_chunk_key(place)
        if not chunk.exists():
            size, complete = np.minimum(sides, shape - sides * place).prod(), False
            if seldom_zero and (array.ndim == 1 or size >= max(np.minimum(sides, shape).prod() / 2, _SMALL_CHUNK)):
                raise InputError(f"{chunk}: is absent, so the store is incomplete. Make or copy it again.")
        elif is_blosc:
            with chunk.open("rb") as file:
                header = file.read(_BLOSC_HEADER.size)
            if len(header) < _BLOSC_HEADER.size or _BLOSC_HEADER.unpack(header)[0] != chunk.stat().st_size:
                raise InputError(f"{chunk}: is cut short or corrupt. Make or copy the store again.")
    return complete
