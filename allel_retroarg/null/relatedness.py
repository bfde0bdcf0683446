"""What the genotypes, or a given matrix, say of how a study's people are related."""

from dataclasses import dataclass, replace

import numpy as np

from allel_retroarg.null.kinship import UNIT, MarkerSample, fixed_signs, leading_components, shared_structure
from allel_retroarg.null.protocol import Stateless, lazy

FEWEST_PEOPLE, FEWEST_MARKERS = 8, 200
ANCESTRY_CM = 20.0  # over less, the two ends of a chromosome share haplotypes
GENOME_CM, GENOME_FOLDS = 300.0, 3  # enough to leave a chromosome out, and to serve as a yardstick
MOST_DENSE = 5000  # people in one relationship matrix; more are divided into families
LARGEST_FAMILY = 2000
PACKED = 128  # small families share a matrix of about this many people
CLOSE = 2**-2.5  # a relationship midway, on a log scale, between the second and third degrees
NOISE = 6.0  # standard deviations of unrelated pairs
NEAREST = 8  # relatives kept for each person
SEARCH_MARKERS = SKETCH_BITS = 1024  # for the close pairs of more than MOST_DENSE people


@dataclass(frozen=True, eq=False)
class Relatedness(Stateless):
    """`sample` is None if the input is too short to tell anything, and `given` is a user's matrix.

    `components` is (people, k) and orthonormal; the first `real` are seen in both halves of the genome. `pairs`
    (pairs, 2) are close relatives, the closest first, with their `relationships`: 0.5 for siblings and 1 for
    duplicates. `related` says that people are not exchangeable. `beyond` and `chance` are the sum of a person's
    squared relationships beside the real components, and what chance adds to it.
    """

    people: int
    sample: MarkerSample | None
    given: np.ndarray | None
    components: np.ndarray
    real: int
    pairs: np.ndarray
    relationships: np.ndarray
    related: bool
    beyond: float = 0.0
    chance: float = 0.0
    centred: bool = False  # whether K's rows sum to 0, as they do for the people from whom it was estimated

    @property
    def genome_wide(self) -> bool:
        """Whether the markers are enough to judge relatedness."""
        if self.sample is None:
            return False
        return self.sample.cm >= (GENOME_CM if len(self.sample.edges) > GENOME_FOLDS else GENOME_FOLDS * GENOME_CM)

    @property
    def dense(self) -> bool:
        return self.given is not None or self.people <= MOST_DENSE

    def fold(self, key: str) -> int | None:
        """The markers to leave out while the contig of this key is scanned, if any."""
        if self.sample is None or self.given is not None or not (self.dense and self.genome_wide):
            return None
        fold = self.sample.folds.get(key)
        return None if fold is None or len(self.sample.rows(fold)) > 0.75 * len(self.sample.values) else fold

    def among(self, people: np.ndarray) -> "Relatedness":
        """The same for some of the people, given by their increasing numbers."""
        if len(people) == self.people:
            return self
        number = np.full(self.people, -1)
        number[people] = np.arange(len(people))
        kept = (number[self.pairs] >= 0).all(axis=1)
        return replace(
            self,
            people=len(people),
            centred=False,
            sample=self.sample and self.sample.among(people),
            given=None if self.given is None else self.given[np.ix_(people, people)],
            components=self.components[people],
            pairs=number[self.pairs[kept]],
            relationships=self.relationships[kept],
        )

    def matrices(self, fold: int | None) -> list[tuple[np.ndarray, np.ndarray]]:
        """Groups of people, each with its relationship matrix. Those of different groups or of none are unrelated."""
        if fold is None or self.sample is None:
            return self._whole
        ((people, whole),), rows, markers = self._whole, self.sample.rows(fold), len(self.sample.values)
        part = self.sample.products(rows)
        part *= np.float32(-1 / markers)
        part += whole
        part *= np.float32(markers / (markers - len(rows)))
        return [(people, part)]

    @lazy
    def _whole(self) -> list[tuple[np.ndarray, np.ndarray]]:
        if self.given is not None:
            return [(np.arange(self.people), self.given / np.float32(self.given.diagonal().mean()))]
        assert self.sample is not None
        rows, axes = np.arange(len(self.sample.values)), self.components[:, : self.real].astype(np.float32)
        if self.dense:
            return [(np.arange(self.people), self.sample.matrix())]
        loadings = np.concatenate([block @ axes for block in self.sample.blocks(rows)])
        family, groups = _linked(self.pairs, self.people, LARGEST_FAMILY), []
        for members in _packed(family):
            values = self.sample.values.take(members, axis=1) * np.float32(1 / UNIT) - loadings @ axes[members].T
            same = family[members, None] == family[members]
            groups.append((members, values.T @ values * same / np.float32(len(rows))))
        return groups

    @lazy
    def closest(self) -> np.ndarray:
        """(people,): each person's highest relationship to another, or 0 if they have no close relative."""
        closest = np.zeros(self.people)
        np.maximum.at(closest, self.pairs.ravel(), np.repeat(self.relationships, 2))
        return closest

    @lazy
    def families(self) -> np.ndarray:
        """(people,): groups of close relatives, numbered from 1 by size; 0 for those in none.

        In a breed a chain of relatives joins everyone, so no family may take in more than a tenth of the people.
        """
        family = _linked(self.pairs, self.people, max(self.people // 10, 8))
        sizes = np.bincount(family)
        return np.where(sizes[family] > 1, np.argsort(np.argsort(-sizes, kind="stable"))[family] + 1, 0)


def find_relatedness(sample: MarkerSample | None, people: int, given: np.ndarray | None = None) -> Relatedness:
    """Estimate it from a sample of markers, if that is long enough. A `given` matrix names the relatives instead."""
    if sample is not None and (sample.cm < ANCESTRY_CM or len(sample.values) < FEWEST_MARKERS):
        sample = None
    found = Relatedness(people, sample, given, np.empty((people, 0)), 0, np.empty((0, 2), np.intp), np.empty(0), False)
    if sample is not None:
        components, real = leading_components(sample)
        beyond, error, chance = shared_structure(sample, components[:, :real])
        related = real > 0 or beyond > 4 * error
        found = replace(
            found,
            components=components,
            real=real,
            related=related,
            beyond=beyond,
            chance=chance,
            centred=given is None,
        )
    if given is not None or found.genome_wide:
        pairs, relationships = _close_pairs(found)
        related = found.related or given is not None or len(pairs) > 0
        found = replace(found, pairs=pairs, relationships=relationships, related=related)
    return found


def _close_pairs(found: Relatedness) -> tuple[np.ndarray, np.ndarray]:
    """Each person with their NEAREST among the later people, if those are close; the closest pairs come first."""
    # Chance alone must not reach the bound, unless siblings would then miss it.
    least = (
        CLOSE if found.given is not None else float(np.clip(NOISE * np.sqrt(found.chance / found.people), CLOSE, 0.35))
    )
    partners, correlations = _from_matrix(found) if found.dense else _from_sketches(found, least)
    one, kept = np.nonzero(correlations > np.float32(least))
    relationships = correlations[one, kept].astype(np.float64).round(3)
    order = np.argsort(-relationships, kind="stable")
    return np.column_stack([one, partners[one, kept]])[order], relationships[order]


def _from_matrix(found: Relatedness) -> tuple[np.ndarray, np.ndarray]:
    ((_, matrix),) = found.matrices(None)
    scale, kept, parts = 1 / np.sqrt(matrix.diagonal().clip(min=1e-6)), min(NEAREST, found.people), []
    for first in range(0, found.people, 512):
        block = np.triu(matrix[first : first + 512] * scale[first : first + 512, None] * scale, first + 1)
        partners = np.sort(np.argpartition(block, -kept, axis=1)[:, -kept:], axis=1)
        parts.append((partners, np.take_along_axis(block, partners, axis=1)))
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _from_sketches(found: Relatedness, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Without ancestry, on a few markers. Two people's random projections differ in sign as often as their angle is
    a share of π (Charikar 2002), and counting such bits rules out nearly all pairs."""
    from allel_retroarg.kernels.pairs import nearest_pairs

    assert found.sample is not None
    markers, axes = len(found.sample.values), found.components[:, : found.real].astype(np.float32)
    rows = np.linspace(0, markers - 1, min(SEARCH_MARKERS, markers)).astype(np.intp)
    values = np.hstack([block.T - axes @ (block @ axes).T for block in found.sample.blocks(rows)])
    values = np.ascontiguousarray(values)
    values /= np.sqrt(np.einsum("ik,ik->i", values, values) + 1e-6)[:, None]
    directions = np.linalg.qr(fixed_signs(max(len(rows), SKETCH_BITS), SKETCH_BITS))[0][: len(rows)]
    bits = [
        np.packbits(values[first : first + 4096] @ directions > 0, axis=1) for first in range(0, found.people, 4096)
    ]
    partners, correlations = np.zeros((found.people, NEAREST), np.int64), np.full((found.people, NEAREST), least, "f4")
    most_bits = int(SKETCH_BITS * np.arccos(least) / np.pi)
    nearest_pairs(
        np.ascontiguousarray(np.concatenate(bits).view(np.uint64).T), most_bits, values, partners, correlations
    )
    return partners, correlations


def _linked(pairs: np.ndarray, people: int, largest: int) -> np.ndarray:
    """(people,): the groups that result from joining each pair in turn, unless that would make one too large."""
    group, members = list(range(people)), {person: [person] for person in np.unique(pairs).tolist()}
    for one, other in pairs.tolist():
        if group[one] != group[other] and len(members[group[one]]) + len(members[group[other]]) <= largest:
            large, small = sorted((group[one], group[other]), key=lambda name: -len(members[name]))
            for person in members[small]:
                group[person] = large
            members[large] += members.pop(small)
    return np.unique(group, return_inverse=True)[1]


def _packed(family: np.ndarray) -> list[np.ndarray]:
    """The people who have a family, in groups of whole families."""
    members = np.argsort(family, kind="stable")
    members = members[np.bincount(family)[family[members]] > 1]
    opens = np.searchsorted(family[members], family[members])
    return [np.sort(group) for group in np.split(members, np.flatnonzero(np.diff(opens // PACKED)) + 1) if len(group)]
