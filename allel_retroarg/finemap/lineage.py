"""From the best set at a top to a founder haplotype, and the chromosomes that seem to carry its mutation."""

from dataclasses import dataclass

import numpy as np

from allel_retroarg.haplotypes.haplotypes import Haplotypes
from allel_retroarg.kernels import star as kernels
from allel_retroarg.methods.founder.sets import ANCHOR, FOUNDER, KEY, sharing_keys
from allel_retroarg.methods.founder.survey import WIDTH, Survey, Weighed
from allel_retroarg.null.relabellings import Relabellings

CODINGS = np.array([[0.0, 1, 2], [0, 1, 1], [0, 0, 1]])  # of 0, 1 and 2 copies, for each of prior.MODES
SHARED_FAVOUR = 3.0  # log odds for a shared haplotype over a typed allele, since it says more about the founder
DRIFT = 30  # gaps that the centre may move in one round
ROUNDS = 2
TRAIT_GROUPS = 6


@dataclass(frozen=True)
class Lineage:
    """A founder, uint8 (sites,), and the chromosomes that share it at `gap`: `members`, bool (chromosomes,).

    The other arrays are (people,), in the haplotypes' order. `residual` is the trait less its stratum's mean, with
    variance 1 and the sign that makes it high in members. `group` numbers the people with like traits.
    """

    founder: np.ndarray
    members: np.ndarray
    gap: int
    residual: np.ndarray
    group: np.ndarray

    @property
    def core(self) -> np.ndarray:
        """The members whose trait bears them out."""
        core = np.flatnonzero(self.members & np.repeat(self.residual > 0, 2))
        return core if len(core) else np.flatnonzero(self.members)

    def shares(self) -> np.ndarray:
        """(chromosomes,): the share of members among the chromosomes of people with a like trait."""
        group = np.repeat(self.group, 2)
        return ((np.bincount(group, self.members) + 0.25) / (np.bincount(group) + 0.5))[group]


def residuals(null: Relabellings, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`Lineage.residual`, before its sign is chosen, and `Lineage.group`."""
    scores, strata = null.scores[people].astype(np.float64), null.strata[people]
    residual = scores - (np.bincount(strata, scores) / np.bincount(strata))[strata]
    levels, group = np.unique(scores, return_inverse=True)
    if len(levels) > TRAIT_GROUPS:  # finer in the tails, where the carriers are
        group = np.searchsorted(np.quantile(residual, [0.08, 0.25, 0.5, 0.75, 0.92]), residual)
    return residual / max(residual.std(), 1e-9), group


def find_lineage(survey: Survey, weighed: list[Weighed], top: int, null: Relabellings) -> Lineage:
    """The lineage behind the top at `top` bp."""
    haplotypes = survey.haplotypes
    members, gap, mode = _best_set(survey, weighed, top)
    residual, group = residuals(null, haplotypes.people)
    if np.repeat(residual, 2) @ members < 0:
        if 0.25 < members.mean() < 1 and survey.prior.lowering < 0.5:  # more simply told of the other chromosomes
            members, mode = ~members, (0, 2, 1)[mode]
        else:
            residual = -residual
    gaps = np.arange(len(haplotypes.sites) + 1)
    for _ in range(ROUNDS):
        weights = members * np.repeat(residual.clip(min=1e-6), 2) + 1e-12
        founder = kernels.consensus(haplotypes.alleles, weights, gap)
        near = gaps[max(gap - 4 * DRIFT, 0) : gap + 4 * DRIFT]
        keys, chi2, cuts = _keys(haplotypes, founder, near), np.empty(len(near)), np.empty(len(near), np.int64)
        kernels.best_cuts(keys, residual, CODINGS[mode], chi2, cuts)
        best = int((chi2 - ((near - gap) / DRIFT) ** 2).argmax())
        if chi2[best] > 0:
            members, gap = keys[best, : len(members)] >= cuts[best], int(near[best])
    return Lineage(founder, members, gap, residual, group)


def _keys(haplotypes: Haplotypes, founder: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    keys = np.empty((len(gaps), haplotypes.blocks.shape[0] * haplotypes.blocks.shape[2]), np.int16)
    sharing_keys(haplotypes, np.ascontiguousarray(founder), gaps, keys)
    return keys


def _best_set(survey: Survey, weighed: list[Weighed], top: int) -> tuple[np.ndarray, int, int]:
    """The chromosomes, gap and mode of the set that does most for the LOD at `top`."""
    haplotypes = survey.haplotypes
    distance = (survey.axis - np.interp(top, haplotypes.pos, haplotypes.axis)) / (1.5 * WIDTH)
    best = []
    for each in weighed:
        batch, parts = each.batch, (each.founder_parts, each.typed_parts)
        for sets, part, favour in zip((batch.founder, batch.typed), parts, (SHARED_FAVOUR, 0.0), strict=True):
            if len(part):
                merit = part + (favour - distance[batch.anchors][sets.rows[:, ANCHOR]] ** 2 / 2)[:, None]
                row, mode = np.unravel_index(merit.argmax(), merit.shape)
                best.append((merit[row, mode], sets is batch.typed, sets.rows[row], batch.anchors, int(mode)))
    _, typed, row, anchors, mode = max(best, key=lambda found: found[0])
    if not typed:
        keys = _keys(haplotypes, haplotypes.alleles[:, row[FOUNDER]], survey.anchors[anchors])[row[ANCHOR]]
        return keys[: haplotypes.alleles.shape[1]] >= row[KEY], int(survey.anchors[anchors][row[ANCHOR]]), mode
    gap = int(np.searchsorted(haplotypes.sites, row[FOUNDER]))
    if row[FOUNDER] in haplotypes.sites:
        return haplotypes.alleles[gap] > 0, gap, mode
    return np.repeat(haplotypes.copies(row[[FOUNDER]])[0] > 0, 2), gap, mode  # its phase is unknown
