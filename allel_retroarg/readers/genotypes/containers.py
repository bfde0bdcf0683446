"""Files of named arrays: Zarr, zipped or not, HDF5 and NumPy's .npz."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from allel_retroarg.errors import InputError, require

_SMALL_CHUNK = 1000  # values
_BLOSC_HEADER = 32  # bytes
_GROUP_FILES = (".zgroup", "zarr.json")


def open_arrays(path: Path) -> Any:
    """A mapping from names to arrays, or to more such mappings."""
    suffix = path.suffix.lower()
    if path.is_file() and suffix == ".npz":
        return _read_npz(path)
    if path.is_file() and suffix != ".zip":
        return require("h5py", "h5py", f"{path}: reading HDF5").File(path.absolute(), "r")
    zarr = require("zarr", "zarr", f"{path}: reading a Zarr store")
    if path.is_dir():
        if not any((path / name).exists() for name in _GROUP_FILES):
            raise InputError(f"{path}: is a folder, but not a whole Zarr store. Name a genotype file.")
        return zarr.open_group(path.absolute(), mode="r", use_consolidated=False)
    with zipfile.ZipFile(path) as archive:
        groups = [name.rpartition("/")[0] for name in archive.namelist() if name.rpartition("/")[2] in _GROUP_FILES]
    if not groups:
        raise InputError(f"{path}: is a zip file that holds no Zarr store. Unpack it, and name the genotype file.")
    store = zarr.storage.ZipStore(path.absolute(), mode="r")
    return zarr.open_group(store, path=min(groups, key=len), mode="r", use_consolidated=False)


class _ArraysOnly(pickle.Unpickler):
    """scikit-allel pickles its arrays of text. Any other pickle could run code, and is refused."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] != "numpy" or name not in ("_reconstruct", "ndarray", "dtype"):
            raise pickle.UnpicklingError(f"it holds a {module}.{name}, which is no array")
        return np.empty(0).__reduce__()[0] if name == "_reconstruct" else getattr(np, name)


def _read_npz(path: Path) -> dict[str, np.ndarray]:
    arrays, npy = {}, np.lib.format
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            with archive.open(name) as file:
                read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
                pickled = read_header(file)[2].hasobject
                arrays[name.removesuffix(".npy")] = _ArraysOnly(file).load() if pickled else np.load(archive.open(name))
    return arrays


def check_chunks(array: Any, *, seldom_zero: bool) -> bool:
    """For a Zarr array in a folder: refuse a cut Blosc chunk, which the codec would read past the end of, and say
    whether all chunks are there.

    Zarr leaves out a chunk of zeros, and so reads a lost chunk as zeros. If the array is `seldom_zero`, as positions
    and genotypes are, only a small chunk is likely to be absent for that reason.
    """
    if type(getattr(array, "store", None)).__name__ != "LocalStore":
        return True
    blosc = require("blosc", "zarr", "Reading a Zarr store")
    shape, sides = np.array(array.shape), np.array(array.shards or array.chunks)
    is_blosc = not array.shards and ["blosc" in type(codec).__name__.lower() for codec in array.compressors] == [True]
    complete = True
    for place in np.ndindex(*-(-shape // sides)):
        chunk = array.store.root / array.path / array.metadata.encode_chunk_key(place)
        if not chunk.exists():
            size, complete = np.minimum(sides, shape - sides * place).prod(), False
            if seldom_zero and (array.ndim == 1 or size >= max(np.minimum(sides, shape).prod() / 2, _SMALL_CHUNK)):
                raise InputError(f"{chunk}: is absent, so the store is incomplete. Make or copy it again.")
        elif is_blosc:
            with chunk.open("rb") as file:
                header = file.read(_BLOSC_HEADER).ljust(_BLOSC_HEADER, b"\0")
            if blosc.get_cbuffer_sizes(header)[1] != chunk.stat().st_size:
                raise InputError(f"{chunk}: is cut short or corrupt. Make or copy the store again.")
    return complete
