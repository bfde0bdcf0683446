"""Which reader a genotype file needs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from allel_retroarg.errors import InputError
from allel_retroarg.readers.genotypes.bed import BedFile
from allel_retroarg.readers.genotypes.bgen import BgenFile
from allel_retroarg.readers.genotypes.callset import open_callsets
from allel_retroarg.readers.genotypes.ped import PedFile
from allel_retroarg.readers.genotypes.pgen import PgenFile
from allel_retroarg.readers.genotypes.store import GenotypeFile
from allel_retroarg.readers.genotypes.vcf import VcfFile
from allel_retroarg.readers.options import is_path
from allel_retroarg.readers.paths import expand_paths

_COMPANIONS = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen", ".map": ".ped", ".sample": ".bgen"}
_NOT_GENOTYPES = (".tbi", ".csi", ".bgi", ".log", ".nosex", ".hh")


def open_genotypes(source: Any) -> list[GenotypeFile]:
    """Open a path, a pattern, a list of paths, or a callset. Each reader's libraries load only if it is used."""
    if not is_path(source) and hasattr(source, "keys"):
        return [*open_callsets(source)]
    if hasattr(source, "shape") and len(source.shape) > 1:
        raise InputError(
            "An array of genotypes has no IDs to join a sheet by. Give a callset, or call scan(g, pos, y)."
        )
    return [file for path in _main_files(source) for file in _open(path)]


def genotype_paths(source: Any) -> list[Path]:
    """The files that a path, a pattern or a list stands for, with their companions."""
    mains = _main_files(source)
    return mains + [path.with_suffix(end) for path in mains for end, main in _COMPANIONS.items() if path.suffix == main]


def _main_files(source: Any) -> list[Path]:
    paths = expand_paths(source, "The genotypes")
    paths = [path for path in paths if path.suffix not in _NOT_GENOTYPES] or paths  # which a pattern catches too
    return list(dict.fromkeys(map(_main_file, paths)))


def _main_file(path: Path) -> Path:
    """PLINK's users name a set of files by its prefix, or by any one of them."""
    bare = path.with_suffix("") if path.suffix in (".zst", ".gz") else path
    if bare.suffix in _COMPANIONS:
        main = bare.with_suffix(_COMPANIONS[bare.suffix])
        return packed if not main.exists() and (packed := Path(f"{main}.gz")).exists() else main
    sets = (Path(f"{path}{suffix}") for suffix in (".pgen", ".bed", ".bgen", ".ped"))
    return path if path.exists() else next(filter(Path.exists, sets), path)


def _open(path: Path) -> Sequence[GenotypeFile]:
    name = path.name.lower()
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if not (path.is_dir() or path.is_file()):
        raise InputError(f"{path}: is a pipe or a device, which can be read only once. Save the genotypes to a file.")
    if path.is_dir() or name.endswith((".zip", ".h5", ".hdf5", ".npz")):
        return open_callsets(path)
    if name.endswith(".bed"):
        return [BedFile(path)]
    if name.endswith(".pgen"):
        return [PgenFile(path)]
    if name.endswith(".bgen"):
        return [BgenFile(path)]
    return [PedFile(path) if name.endswith((".ped", ".ped.gz")) else VcfFile(path)]
