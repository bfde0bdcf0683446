"""A founder's markers among a cohort's: by contig, position and alleles, on either strand."""

import logging
from collections import Counter, defaultdict

import numpy as np
import polars as pl

from allel_retroarg.errors import InputError, listing
from allel_retroarg.finemap.replication.saved import Founder, Marker
from allel_retroarg.haplotypes.locus import read_sites, same_ploidy
from allel_retroarg.haplotypes.sites import Sites
from allel_retroarg.model.cohort import Cohort
from allel_retroarg.model.contigs import between, contig_key

logger = logging.getLogger(__name__)

SAME, FLIPPED = USED = "same strand", "other strand"
UNCLEAR, DIFFERENT, ABSENT, POOR = "strand unclear", "other alleles", "absent", "too few calls"
BUILD = "The genome build may differ from the founder's; if so, lift the genotypes over."

FEWEST_MARKERS = 8  # or half of the founder's, if that is fewer
LEAST_SHARING = 0.25  # of carriers, at the best marker that matches
MOST_DIFFERENT = 1 / 3  # of the positions in common; variants that coincide by chance mostly have other alleles
LOW_COVERAGE = 0.25
CLEAR_OF_HALF = (
    0.1  # how far from 0.5 the frequency of an A/T or C/G marker must be, in each cohort, to tell its strand
)
FAR = 0.25  # a difference in frequency that sampling and enrichment seldom make
ONE_STRAND = 10  # markers that agree on a strand, with none against, to speak for the A/T and C/G markers
FLANK_MARKERS = 5000  # on each side, before thinning
HUMAN_AUTOSOMES = 22

_COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


def match_markers(founder: Founder, cohort: Cohort) -> tuple[pl.DataFrame, Sites, np.ndarray, np.ndarray]:
    """The account of the founder's markers, the cohort's sites, and the site and allele (0 or 1) of each one used."""
    rows = _rows_near(founder, cohort)
    pos = cohort.markers["pos"].to_numpy()[rows]
    status, place, wanted = _by_letters(founder, cohort, rows, pos)
    _require_enough(founder, cohort, status, (*USED, UNCLEAR))

    region = read_sites(cohort, rows, founder.genetic_map().to_cm(pos), wanted)
    site = np.searchsorted(region.marker, rows[place]).clip(max=len(region.marker) - 1)
    status[np.isin(status, (*USED, UNCLEAR)) & (region.marker[site] != rows[place])] = POOR
    allele = region.major[site] == 0
    frequency = np.where(allele, region.frequency[site], 1 - region.frequency[site])

    markers = founder.frame()
    turned = _settle_strands(status, markers["allele_frequency"].to_numpy(), frequency)
    allele, frequency = allele ^ turned, np.where(turned, 1 - frequency, frequency)
    _require_enough(founder, cohort, status, USED)
    used = np.isin(status, USED)
    markers = markers.with_columns(
        match=pl.Series(status.tolist()), cohort_frequency=pl.Series(np.where(used, frequency, np.nan)).fill_nan(None)
    )
    _warn_if_poor(markers)
    return markers.insert_column(0, pl.lit(region.chrom).alias("chrom")), region, site[used], allele[used].astype("u1")


def coverage(markers: pl.DataFrame) -> float:
    """The share of the founder's markers that were used, each weighed by how well it tells a carrier."""
    worth = -pl.col("sharing") * pl.col("allele_frequency").clip(0.01, 0.999).log() + 1e-12
    return markers.select(worth.filter(pl.col("match").is_in(USED)).sum() / worth.sum()).item()


def _rows_near(founder: Founder, cohort: Cohort) -> np.ndarray:
    contigs = cohort.markers["chrom"].unique(maintain_order=True).to_list()
    spellings = [
        name
        for autosomes in (None, HUMAN_AUTOSOMES)
        for name in contigs
        if contig_key(name, autosomes) == contig_key(founder.chrom, autosomes)
    ]
    if not spellings:
        raise InputError(
            f"{_name(cohort)}: has no contig {founder.chrom}, where the founder is, but {listing(contigs, 30)}. "
            "Give the genotypes of that contig, or rename it."
        )
    rows = same_ploidy(cohort, founder.chrom if founder.chrom in spellings else spellings[0], founder.pos)
    pos = cohort.markers["pos"].to_numpy()[rows]
    inner, outer = between(pos, founder.markers[0].pos, founder.markers[-1].pos), between(pos, *founder.span)
    return rows[max(inner.start - FLANK_MARKERS, outer.start) : min(inner.stop + FLANK_MARKERS, outer.stop)]


def _by_letters(
    founder: Founder, cohort: Cohort, rows: np.ndarray, pos: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each founder marker's status and place among `rows`, and for each row the founder's allele number or -1."""
    common = np.flatnonzero(np.isin(pos, [marker.pos for marker in founder.markers]))
    offered = defaultdict(list)
    for row, names in zip(common.tolist(), cohort.markers["alleles"].gather(rows[common]).to_list(), strict=True):
        if names is None and not all(marker.allele.isdecimal() for marker in founder.markers):
            raise InputError("The founder's alleles are letters, but the genotypes' have no names. Give `alleles`.")
        offered[int(pos[row])].append((row, [name.upper() for name in names or map(str, range(10))]))

    status = np.full(len(founder.markers), ABSENT, object)
    place, wanted = np.zeros(len(status), np.intp), np.full(len(rows), -1)
    for strand in USED:  # so that a record is not taken on the other strand when its own marker is yet to come
        for k, marker in enumerate(founder.markers):
            pair = _on_strand(marker, strand)
            for row, names in offered.get(marker.pos, ()):
                if status[k] in (ABSENT, DIFFERENT) and wanted[row] < 0 and len(names) > 1:
                    status[k] = DIFFERENT
                    if pair and set(pair) <= set(names):
                        mirrored = _on_strand(marker, FLIPPED) == pair[::-1]
                        status[k], place[k], wanted[row] = UNCLEAR if mirrored else strand, row, names.index(pair[0])
    return status, place, wanted


def _on_strand(marker: Marker, strand: str) -> tuple[str, ...]:
    """The founder's allele and the other one as that strand shows them; nothing if only SNPs can be turned."""
    pair = marker.allele.upper(), marker.other_allele.upper()
    if strand == SAME:
        return pair
    return tuple(_COMPLEMENT[base] for base in pair) if set(pair) <= set(_COMPLEMENT) else ()


def _settle_strands(status: np.ndarray, saved: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Give a strand to each A/T or C/G marker whose frequency tells it, and return those that are on the other.

    The other markers' strand is never enough: tools that correct strands leave just these markers as they were.
    """
    turned = (saved < 0.5) != (found < 0.5)
    clear = (status == UNCLEAR) & (np.minimum(abs(saved - 0.5), abs(found - 0.5)) >= CLEAR_OF_HALF)
    clear &= abs(np.where(turned, 1 - found, found) - saved) <= FAR
    same, flipped = ((status == strand).sum() for strand in USED)
    if same + flipped >= ONE_STRAND and not (same and flipped):
        clear &= turned == bool(flipped)
    status[clear] = np.where(turned, FLIPPED, SAME)[clear]
    return turned & clear


def _require_enough(founder: Founder, cohort: Cohort, status: np.ndarray, usable: tuple[str, ...]) -> None:
    counts, matched = Counter(status.tolist()), np.isin(status, usable)
    sharing = np.array([marker.sharing for marker in founder.markers])
    needed = min(FEWEST_MARKERS, (len(status) + 1) // 2)
    if counts[DIFFERENT] > MOST_DIFFERENT * (len(status) - counts[ABSENT]):
        fault = "perhaps by chance, as too many of the positions in common have other alleles"
    elif matched.sum() < needed:
        fault = f"but {needed} are needed"
    elif sharing[matched].max() < LEAST_SHARING * sharing.max():
        fault = f"but none near enough to {founder.pos:,} for most carriers to share it"
    else:
        return
    others = ", ".join(f"{name}: {count:,}" for name, count in counts.items() if name not in usable)
    raise InputError(
        f"{_name(cohort)}: {matched.sum():,} of the founder's {len(status):,} markers match, {fault} ({others}). "
        f"{BUILD} Otherwise check how the alleles are coded, or impute more markers."
    )


def _warn_if_poor(markers: pl.DataFrame) -> None:
    if (share := coverage(markers)) < LOW_COVERAGE:
        logger.warning(
            "The markers that match hold only %.0f%% of the founder's information, so carriers will be missed. "
            "Imputing the cohort's genotypes would add markers.",
            100 * share,
        )
    gaps = (markers["cohort_frequency"] - markers["allele_frequency"]).abs().drop_nulls()
    if (far := int((gaps > FAR).sum())) > len(gaps) / 4:
        logger.warning(
            "At %d of the %d markers that match, the frequency is far from that in the founder's study. Unless this "
            "cohort is small, mostly carriers or of another ancestry, check the coding of its alleles and its build.",
            far,
            len(gaps),
        )


def _name(cohort: Cohort) -> str:
    return cohort.audit.get("genotypes", {}).get("name", "The cohort")
