"""What the names of contigs say: which are X, Z, Y, W or mitochondrial, and which human build they are on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from allel_retroarg.errors import InputError, listing
from allel_retroarg.model.contigs import contig_key

LONGEST_MITOCHONDRION = 20_000  # bp, in animals


class Build(NamedTuple):
    """A human reference: the lengths that tell it, the last base of PAR1 and the first of PAR2."""

    chr1: int
    x: int
    par1_end: int
    par2_start: int


BUILDS = {
    "GRCh37": Build(249_250_621, 155_270_560, 2_699_520, 154_931_044),
    "GRCh38": Build(248_956_422, 156_040_895, 2_781_479, 155_701_383),
    "T2T": Build(248_387_328, 154_259_566, 2_394_410, 153_925_835),
}
_BUILD_NAMES = {"hg19": "GRCh37", "b37": "GRCh37", "hg38": "GRCh38", "b38": "GRCh38", "chm13": "T2T"}
AUTOSOMES = {"human": 22, "mouse": 19, "rat": 20, "dog": 38, "cow": 29, "horse": 31, "sheep": 26, "pig": 18}


@dataclass(frozen=True)
class Species:
    """What is known of the species: its number of autosomes and, for humans, the build."""

    autosomes: int | None = None
    build: str | None = None


def identify_species(species: str | int | None, build: str | None, lengths: Mapping[str, int]) -> Species:
    """From the options, or else from the lengths of contigs in the file's header."""
    if build is not None:
        known = {name.lower(): name for name in BUILDS} | _BUILD_NAMES
        if build.lower() not in known:
            raise InputError(f"--build must be one of {listing(BUILDS)}, not {build!r}.")
        build = known[build.lower()]
    name = str(species).lower()
    if species is not None and name not in AUTOSOMES and not (name.isdecimal() and int(name) > 0):
        raise InputError(
            f"--species must be a number of autosomes or one of {listing(AUTOSOMES, 20)}, not {species!r}."
        )
    autosomes = None if species is None else AUTOSOMES.get(name) or int(name)
    if autosomes not in (None, AUTOSOMES["human"]):
        if build:
            raise InputError(f"--build {build} is human, but --species is {species}. Leave one out.")
        return Species(autosomes, None)
    by_key = {contig_key(chrom, AUTOSOMES["human"]): length for chrom, length in lengths.items()}
    build = build or next((k for k, b in BUILDS.items() if by_key.get("1") == b.chr1 or by_key.get("x") == b.x), None)
    return Species(AUTOSOMES["human"] if build else autosomes, build)


def contig_roles(ends: Mapping[str, int], species: Species) -> dict[str, str]:
    """Each contig's "x", "z", "y", "w" or "mt", from its name and its last position. Autosomes are left out."""
    keys = {chrom: contig_key(chrom, species.autosomes) for chrom in ends}
    roman = {"ix", "xi"} <= set(keys.values())
    # Files of other species often keep the human number 23 for X, where PLINK's own numbering would have Y or MT.
    return {
        chrom: key
        for chrom, key in keys.items()
        if key in ("x", "z", "y", "w", "mt")
        and not (key == "x" and roman and species.autosomes is None)
        and (key == "x" or contig_key(chrom) != "23" or (key == "mt" and ends[chrom] <= LONGEST_MITOCHONDRION))
    }
