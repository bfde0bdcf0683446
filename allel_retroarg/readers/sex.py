"""The X chromosome: which contig it is, who is male, and where its pseudo-autosomal regions (PARs) end."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from allel_retroarg.errors import InputError, counted, listing
from allel_retroarg.model.contigs import contig_key
from allel_retroarg.model.genotypes import ABSENT
from allel_retroarg.readers.genotypes.source import Shelves
from allel_retroarg.readers.genotypes.store import heterozygous
from allel_retroarg.readers.sheets.people import FEMALE, MALE, UNKNOWN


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
# Heterozygosity tells a person's sex only over a stretch longer than a run of homozygosity or a PAR.
_TELLING_BP, _TELLING_CALLS = 20e6, 30
_MALE_BELOW, _FEMALE_ABOVE = 0.2, 0.6  # of the heterozygous calls that are expected
_ERRORS_BELOW = 0.05  # of the same: so few may all be errors
_MOST_DOUBTFUL = 0.1  # of the people
_PAR_SHARE, _PAR_EVIDENCE = 0.3, 3


@dataclass(frozen=True)
class Genome:
    """What is known of the species: its number of autosomes and, for humans, the build."""

    autosomes: int | None
    build: str | None


def identify_genome(species: str | int | None, build: str | None, lengths: Mapping[str, int]) -> Genome:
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
        return Genome(autosomes, None)
    by_key = {contig_key(chrom, AUTOSOMES["human"]): length for chrom, length in lengths.items()}
    build = build or next((k for k, b in BUILDS.items() if by_key.get("1") == b.chr1 or by_key.get("x") == b.x), None)
    return Genome(AUTOSOMES["human"] if build else autosomes, build)


@dataclass(frozen=True)
class XChromosome:
    """`sex_linked` and `lost` (males' heterozygous calls, which become missing) have a value for each marker of X."""

    male: np.ndarray
    sex_linked: np.ndarray
    lost: np.ndarray
    audit: dict[str, Any]


def resolve_x(
    shelves: Shelves,
    rows: np.ndarray,
    pos: np.ndarray,
    stated: np.ndarray,
    names: list[str],
    build: str | None,
    warnings: list[str],
) -> XChromosome:
    """Settle sex and the PARs from what is `stated`, the build, and the calls in the `rows` of X."""
    linked = np.ones(len(rows), bool)
    if build:
        linked = (pos > BUILDS[build].par1_end) & (pos < BUILDS[build].par2_start)
    male, unsure, odd, homozygous = _sex(shelves, rows[linked], pos[linked], stated)
    lost, expected = np.zeros((2, len(rows)))
    if male.any():
        counts = [(het[:, male].sum(1), p * called[:, male].sum(1)) for het, _, called, p in _scan(shelves, rows)]
        lost, expected = map(np.concatenate, zip(*counts, strict=True))
    if not build:  # the PARs are the two ends over which males are as heterozygous as anyone
        surplus = lost - _PAR_SHARE * expected
        for end in (slice(None), slice(None, None, -1)):
            running = np.cumsum(np.where(linked, surplus, 0)[end])
            if running.max() > _PAR_EVIDENCE:
                linked[end][: running.argmax() + 1] = False
    lost, expected = lost * linked, expected * linked

    if unsure.any() and linked.any():
        unknown = f"The sex of {counted(unsure.sum(), 'person', 'people')} is not stated"
        unknown += ", and too little of X is read to tell it"
        # Males taken as homozygous females would turn any difference between the sexes into a peak.
        if (doubtful := (unsure & homozygous).sum()) > _MOST_DOUBTFUL * len(names):
            raise InputError(
                f"{unknown}. With {doubtful:,} homozygous throughout, as males are, a trait that differs by sex would "
                "give false peaks. Give a column named sex in the sheet, or name it with --sex."
            )
        warnings.append(f"{unknown}; they are scanned as diploid. Give a column named sex in the sheet.")
    if odd.any():
        who = listing(name for name, wrong in zip(names, odd, strict=True) if wrong)
        warnings.append(
            f"The stated sex of {counted(odd.sum(), 'person', 'people')} does not fit their calls on X: {who}. "
            "Check for swaps."
        )
    if lost.sum() > max(0.1 * expected.sum(), _PAR_EVIDENCE) or not (build or linked.any()):
        warnings.append(
            "Males are often heterozygous on X. Unless only a pseudo-autosomal region is read, check that sex is "
            "coded 1 for male and 2 for female, and check --build."
        )
    audit = {
        "males": int(male.sum()),
        "females": int((~male & ~unsure).sum()),
        "sex_unknown": int(unsure.sum()),
        "sex_from_calls": int(((stated == UNKNOWN) & ~unsure).sum()),
        "sex_conflicts": [name for name, wrong in zip(names, odd, strict=True) if wrong],
        "par_from": build or "the males' calls",
        "par_markers": int((~linked).sum()),
        "male_heterozygous_calls": int(lost.sum()),
    }
    return XChromosome(male, linked, lost.astype(np.uint32), audit)


def _scan(shelves: Shelves, rows: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """For each block: which calls are heterozygous, haploid and made, and each marker's expected heterozygosity."""
    for block in shelves.blocks(rows):
        alleles = block.alleles
        flat = alleles.reshape(len(alleles), -1)
        counts = np.array([np.count_nonzero(flat == k, axis=1) for k in range(max(int(flat.max()), 0) + 1)])
        expected = 1 - ((counts / np.maximum(counts.sum(axis=0), 1)) ** 2).sum(axis=0)
        yield heterozygous(alleles), alleles[..., 1] == ABSENT, alleles[..., 0] >= 0, expected


def _sex(shelves: Shelves, rows: np.ndarray, pos: np.ndarray, stated: np.ndarray) -> tuple[np.ndarray, ...]:
    """Who is male, whose sex stays unknown, whose calls contradict what is stated, and who is homozygous throughout."""
    hets, haploids, calls, expected = np.zeros((4, len(stated)))
    for het, haploid, called, chance in _scan(shelves, rows):
        hets, haploids, calls = hets + het.sum(0), haploids + haploid.sum(0), calls + called.sum(0)
        expected += chance @ called
    coded_male = haploids > 0.25 * calls
    telling = (expected >= _TELLING_CALLS) & (len(pos) > 0 and np.ptp(pos) >= _TELLING_BP)
    seems_male, seems_female = telling & (hets < _MALE_BELOW * expected), telling & (hets > _FEMALE_ABOVE * expected)
    male = coded_male | ((stated == MALE) & ~seems_female) | ((stated == UNKNOWN) & seems_male)
    unsure = (stated == UNKNOWN) & ~telling & ~coded_male.any()
    odd = ((stated == MALE) & ~male) | ((stated == FEMALE) & (coded_male | seems_male))
    return male, unsure, odd, hets < _ERRORS_BELOW * expected
