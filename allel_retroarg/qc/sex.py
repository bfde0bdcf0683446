"""The sex chromosome, X or Z: which samples have one copy, and where its pseudo-autosomal regions (PARs) end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from allel_retroarg.errors import InputError, counted, listing
from allel_retroarg.model.audit import SexAudit
from allel_retroarg.model.genotypes import ABSENT, heterozygous
from allel_retroarg.qc.groups import Groups
from allel_retroarg.qc.markers import MarkerFilter, runs
from allel_retroarg.qc.sex_chromosomes import (
    DIPLOID_ABOVE,
    ERRORS_BELOW,
    FEMALE,
    HAPLOID_BELOW,
    LARGE_SHARE,
    MALE,
    TELLING_BP,
    TELLING_CALLS,
    UNKNOWN,
    Heterozygosity,
)
from allel_retroarg.qc.species import BUILDS
from allel_retroarg.qc.tally import RawCalls, allele_counts, diversity

_PROBES = 500  # markers
_MOST_DOUBTFUL = 0.1  # of the samples
_PAR_SHARE, _PAR_EVIDENCE = 0.3, 3
_MATTERS, _MATTERS_FOR_FEW = 2.7, 10.8  # χ² for p = 0.1 and 0.001
_GIVE_SEX = "Give a column named sex in the sheet, or name it with --sex; with arrays, give `sex`."


@dataclass(frozen=True)
class SexCheck:
    """What is known beforehand: each sample's `stated` sex, the `groups` of each trait, and the human `build`."""

    calls: RawCalls
    markers: MarkerFilter
    names: list[str]
    stated: np.ndarray
    groups: Sequence[Groups]
    build: str | None
    warnings: list[str]

    def run(self, roles: Mapping[str, str], search: bool) -> tuple[np.ndarray | None, SexAudit | None]:
        """Give the markers the columns sex_linked and lost (heterozygous calls of haploids, which become missing).

        `roles` has "x" or "z" for the contigs that are known to be so. With `search`, the calls may show others.
        A column sex_linked that is there already is taken as it is. Return who is haploid, and the audit's entry.
        """
        markers, given = self.markers, "sex_linked" in self.markers.frame
        named = np.array([roles.get(chrom, "") for chrom in markers.contigs])
        contigs, one_copy, settled = np.isin(named, ("x", "z")), FEMALE if "z" in named else MALE, False
        if search or contigs.any() or (given and markers["sex_linked"].any()):
            found, sex, settled = self._search(contigs, search)
            contigs, one_copy = contigs | found, MALE if self.build else sex or one_copy
            if one_copy == FEMALE and any(chrom.lower().endswith("x") for chrom in roles):
                self.warnings.append("Females have one copy of X, as in birds. If they should not, swap the sexes.")
        on = markers["sex_linked"] if given else contigs[markers["contig"]]
        markers.add(sex_linked=on, lost=np.zeros(len(on), np.int32))
        return self._resolve(on, one_copy, settled, given) if on.any() else (None, None)

    def _search(self, named: np.ndarray, search: bool) -> tuple[np.ndarray, int, bool]:
        """The contigs that the calls show to be X or Z, the stated sex with one copy, and if calls alone tell it."""
        markers, names = self.markers, np.array(self.markers.contigs)
        table = Heterozygosity(self.calls, markers, len(self.names))
        by_sex = table.by_sex(self.stated)
        sex = int(np.bincount(by_sex, table.called.max(axis=1) * (by_sex != UNKNOWN)).argmax())
        found, settled = (by_sex == sex) & (sex != UNKNOWN), False
        if not sex and (self.stated == UNKNOWN).mean() > 0.5:
            for contig, low, sure in sorted(table.homozygous_groups(), key=lambda each: -table.span[each[0]]):
                group = np.zeros(len(self.names), bool)
                group[table.people[low]] = True
                if sure and not settled and (named[contig] or not named.any()):
                    found, settled = table.by_sex(np.where(group, MALE, FEMALE)) == MALE, True
                    found[contig] = True
                elif search and not (settled or named.any()) and self._matters(group, table.people, contig):
                    raise InputError(
                        f"{markers.source}: {low.mean():.0%} of the samples are never heterozygous on contig "
                        f"{names[contig]}, and they differ in the trait. If it is X or Z, that would give false peaks. "
                        f"{_GIVE_SEX} If it is not, give --sex-chromosome none; with arrays, sex_linked=False."
                    )
        if search:
            for which, reason in zip(table.uniparental(), ("on Y", "mitochondrial"), strict=True):
                markers.drop_contigs(names[which & ~named].tolist(), reason)
        return found & search, sex, settled

    def _matters(self, group: np.ndarray, people: np.ndarray, contig: int) -> bool:
        """Whether a group among the `people` that were looked at could make a false peak on a contig."""
        if not self.markers["inside"][self.markers["contig"] == contig].any():
            return False
        if len(people) < len(group):
            group = self._count(self.markers["row"][self.markers["contig"] == contig], HAPLOID_BELOW)[0]
        least = _MATTERS if group.mean() >= LARGE_SHARE else _MATTERS_FOR_FEW
        return any(each.differ_in(group) > least and not each.adjusted_for(group) for each in self.groups)

    def _resolve(
        self, on: np.ndarray, one_copy: int, settled: bool, given: bool
    ) -> tuple[np.ndarray | None, SexAudit | None]:
        markers, build = self.markers, None if given else self.build
        rows, pos, contig, inside = (markers[name][on] for name in ("row", "pos", "contig", "inside"))
        linked = np.ones(len(rows), bool)
        if build:
            linked = (pos > BUILDS[build].par1_end) & (pos < BUILDS[build].par2_start)
        pieces = [piece for _, piece in runs(markers.frame["chrom"].filter(on))]
        span = sum(np.ptp(pos[piece][linked[piece]]) for piece in pieces if linked[piece].any())
        if inside.any():
            self._refuse_halved(rows[linked][:: max(linked.sum() // _PROBES, 1)], self.stated == one_copy)
        haploid, unsure, odd, homozygous = self._sexes(rows[linked], span >= TELLING_BP, settled, one_copy)
        lost, expected = np.zeros((2, len(rows)))
        if haploid.any():
            counts = [(het[:, haploid].sum(1), p * made[:, haploid].sum(1)) for het, _, made, p in self._scan(rows)]
            lost, expected = map(np.concatenate, zip(*counts, strict=True))
        for piece in () if build or given else pieces:
            _clear_pars(linked[piece], (lost - _PAR_SHARE * expected)[piece])
        lost, expected = lost * linked, expected * linked

        # Haploids taken as homozygous diploids would turn any difference between the sexes into a peak.
        doubtful = (unsure & homozygous).sum() > _MOST_DOUBTFUL * len(unsure) and not homozygous.all()
        doubtful = doubtful and not (self.groups and all(each.adjusted_for(homozygous) for each in self.groups))
        for name, values in (("sex_linked", linked), ("lost", lost)):
            column = markers[name].copy()
            column[on] = values
            markers.add(**{name: column})
        if not inside.any():
            markers.drop(on & doubtful, "sex unknown")
            return haploid, None
        chrom, sexes = ("X", "Males") if one_copy == MALE else ("Z", "Females")
        if unsure.any() and (linked & inside).any():
            unknown = f"The sex of {counted(unsure.sum(), 'sample')} is not stated"
            unknown += f", and too little of {chrom} is read to tell it"
            if doubtful:
                raise InputError(
                    f"{unknown}. With {(unsure & homozygous).sum():,} homozygous throughout {chrom}, as "
                    f"{sexes.lower()} are, a trait that differs by sex would give false peaks. {_GIVE_SEX}"
                )
            self.warnings.append(f"{unknown}; they are scanned as diploid. {_GIVE_SEX}")
        conflicts = [self.names[k] for k in np.flatnonzero(odd)]
        if conflicts:
            self.warnings.append(
                f"The stated sex of {counted(len(conflicts), 'sample')} does not fit their calls on {chrom}: "
                f"{listing(conflicts)}. Check for swaps."
            )
        if lost.sum() > max(0.1 * expected.sum(), _PAR_EVIDENCE) or not (build or linked.any()):
            self.warnings.append(
                f"{sexes} are often heterozygous on {chrom}. Unless only a pseudo-autosomal region is read, check that "
                "sex is coded 1 for male and 2 for female, and check --build."
            )
        single, double = int(haploid.sum()), int((~haploid & ~unsure).sum())
        return haploid, {
            "contigs": [markers.contigs[k] for k in np.unique(contig)],
            "system": "XY" if one_copy == MALE else "ZW",
            "males": single if one_copy == MALE else double,
            "females": double if one_copy == MALE else single,
            "sex_unknown": int(unsure.sum()),
            "sex_from_calls": int(((self.stated == UNKNOWN) & ~unsure).sum()),
            "sex_conflicts": conflicts,
            "par_from": build or f"the {sexes.lower()}' calls",
            "par_markers": int((~linked & inside).sum()),
            "male_heterozygous_calls": int(lost[inside].sum()),
        }

    def _refuse_halved(self, rows: np.ndarray, single: np.ndarray) -> None:
        """Dosages from 0 to 1, with no GT to show that they are haploid, read as diploids with half the alleles."""
        counts = np.zeros((2, 2))
        for block in self.calls.blocks(rows):
            both_alt, het = block.alleles.min(axis=2) > 0, heterozygous(block.alleles)
            counts += [[mask[:, who].sum() for mask in (both_alt, het)] for who in (single, ~single)]
        (both_alt_calls, hets), (usual, usual_hets) = counts
        if not both_alt_calls and hets * (usual + 1) / (usual_hets + 10) > TELLING_CALLS:
            raise InputError(
                f"{self.markers.source}: on the sex chromosome, the samples with one copy are coded from 0 to 1 like "
                "diploids that are never homozygous for ALT. Export it with haploid GT, or with their dosages doubled."
            )

    def _scan(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """For each block: which calls are heterozygous, haploid and made, and each marker's expected heterozygosity."""
        for block in self.calls.blocks(rows):
            both = block.alleles
            yield heterozygous(both), both[..., 1] == ABSENT, both[..., 0] >= 0, diversity(allele_counts(both))

    def _count(self, rows: np.ndarray, *shares: float) -> list[np.ndarray]:
        """For each share, who has less of their expected heterozygous calls; then who is coded as haploid, and
        who has calls enough to tell."""
        hets, haploids, calls, expected = np.zeros((4, len(self.names)))
        for het, haploid, called, chance in self._scan(rows):
            hets, haploids, calls = hets + het.sum(0), haploids + haploid.sum(0), calls + called.sum(0)
            expected += chance @ called
        return [*(hets < share * expected for share in shares), haploids > 0.25 * calls, expected >= TELLING_CALLS]

    def _sexes(self, rows: np.ndarray, long: bool, settled: bool, one_copy: int) -> tuple[np.ndarray, ...]:
        """Who is haploid, whose sex stays unknown, whose calls contradict what is stated, and who is homozygous."""
        homozygous, low, not_high, coded, enough = self._count(rows, ERRORS_BELOW, HAPLOID_BELOW, DIPLOID_ABOVE)
        single, unknown, telling = self.stated == one_copy, self.stated == UNKNOWN, (enough & long) | settled
        haploid = coded | (single & ~(telling & ~not_high)) | (unknown & telling & low)
        odd = (single & ~haploid) | (~single & ~unknown & (coded | (telling & low & ~low.all())))
        return haploid, unknown & ~telling & ~coded.any(), odd, homozygous


def _clear_pars(linked: np.ndarray, surplus: np.ndarray) -> None:
    """The PARs are the two ends of a contig over which the haploid sex is as heterozygous as anyone."""
    for end in (slice(None), slice(None, None, -1)):
        running = np.cumsum(np.where(linked, surplus, 0)[end])
        if running.max() > _PAR_EVIDENCE:
            linked[end][: running.argmax() + 1] = False
