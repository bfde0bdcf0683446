"""Which reader a genotype file needs."""

from pathlib import Path
from typing import Any

from allel_retroarg.errors import InputError
from allel_retroarg.readers.genotypes.store import GenotypeFile
from allel_retroarg.readers.options import is_path
from allel_retroarg.readers.paths import expand_paths

_COMPANIONS = {".bim": ".bed", ".fam": ".bed", ".pvar": ".pgen", ".psam": ".pgen", ".map": ".ped"}
_NOT_GENOTYPES = (".tbi", ".csi", ".log", ".nosex", ".hh")


def open_genotypes(source: Any) -> list[GenotypeFile]:
    """Open a path, a pattern, a list of paths, or a callset. Each reader's libraries load only if it is used."""
    if not is_path(source) and hasattr(source, "keys"):
        from allel_retroarg.readers.genotypes.callset import ArrayFile

        return [ArrayFile(source)]
    if hasattr(source, "shape") and len(source.shape) > 1:
        raise InputError(
            "An array of genotypes has no IDs to join a sheet by. Give a callset, or call scan(g, pos, y)."
        )
    return [_open(path) for path in _main_files(source)]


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
    if path.suffix in _COMPANIONS:
        return path.with_suffix(_COMPANIONS[path.suffix])
    sets = (Path(f"{path}{suffix}") for suffix in (".pgen", ".bed", ".ped"))
    return path if path.exists() else next(filter(Path.exists, sets), path)


def _open(path: Path) -> GenotypeFile:
    name = path.name.lower()
    if not path.exists():
        raise InputError(f"{path}: there is no such file. Check the path.")
    if path.is_dir():
        from allel_retroarg.readers.genotypes.callset import ArrayFile

        return ArrayFile(path)
    if not path.is_file():
        raise InputError(f"{path}: is a pipe or a device, which can be read only once. Save the genotypes to a file.")
    if name.endswith(".bed"):
        from allel_retroarg.readers.genotypes.bed import BedFile

        return BedFile(path)
    if name.endswith(".pgen"):
        from allel_retroarg.readers.genotypes.pgen import PgenFile

        return PgenFile(path)
    if name.endswith((".ped", ".ped.gz")):
        from allel_retroarg.readers.genotypes.ped import PedFile

        return PedFile(path)
    from allel_retroarg.readers.genotypes.vcf import VcfFile

    return VcfFile(path)
