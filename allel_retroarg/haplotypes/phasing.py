"""Haplotypes from calls that are unphased or missing. Nothing here sees the phenotype."""

import numpy as np

from allel_retroarg.kernels import phase as kernels
from allel_retroarg.model.genotypes import ABSENT

PASSES = 4  # after the second, only over those whose phase has just changed
CHANGES_PER_CM, CHANGES_PER_SITE = 1.5, 0.001  # of the copied haplotype
ERROR = np.float32(3e-4)

_MIRRORED_BYTES = np.packbits(np.unpackbits(np.arange(256, dtype=np.uint8)), bitorder="little")


def fixed_uniform(size: int) -> np.ndarray:
    """Uniform numbers that are the same in every run and NumPy release, so that scores do not depend on the seed."""
    return np.random.PCG64(0).random_raw(size) / 2.0**64


def phase(calls: np.ndarray, phased: np.ndarray | None, cm: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """uint8 (sites, 2 * people) from `calls` (sites, people, 2). Given phase is kept; a haploid is doubled."""
    sites, people, _ = calls.shape
    words = -(-sites // 32)
    packed = np.zeros((words, people, 5), np.uint32)
    work, phased = (
        np.empty((4, max(2 * people, 257)), np.uint32),
        np.zeros((sites, people), bool) if phased is None else phased,
    )
    kernels.vote(calls, phased, frequency, work, np.zeros(2 * people + 4, np.float32), packed)
    haplotypes = np.ascontiguousarray(packed[:, :, :2].reshape(words, -1).T)
    masks = np.ascontiguousarray(packed[:, :, 2:].T)
    masks[0, :, -1] |= np.uint32(~((1 << (sites - 32 * (words - 1))) - 1) & 0xFFFFFFFF)  # padding counts as called
    called, mixed, given = masks
    unsettled = np.flatnonzero((mixed & ~given | ~called).any(axis=1))

    # In coarse steps: the passes magnify any difference, even that between two roundings of one map.
    steps = np.log2(CHANGES_PER_CM * np.diff(cm, prepend=cm[0]).clip(min=0) + CHANGES_PER_SITE)
    distance = np.cumsum(2 ** np.rint(steps))
    distance = np.pad(distance - distance[0], (0, 32 * words - sites), mode="edge").astype(np.float32)
    ways = [(masks, distance), (_mirror(masks), distance[-1] - distance[::-1])]
    luck = (2 * fixed_uniform(2 * 4099) - 1).astype(np.float32)
    found, scratch = np.empty((4 * words, 2 * people, 2), np.int32), kernels.scratch_for(haplotypes)
    for turn in range(PASSES if people > 1 else 0):
        if turn % 2 == 0 and not len(unsettled):
            break
        before = _mirror(haplotypes)  # each pass runs against the last
        (flags, along), haplotypes, switches = ways[1 - turn % 2], before.copy(), np.zeros(people, np.int64)
        kernels.neighbours(before.T.copy(), flags[0].T.copy(), work, found)
        kernels.recopy(before, found, *flags, unsettled, along, ERROR, luck, scratch, haplotypes, switches)
        unsettled = np.flatnonzero(switches) if turn else unsettled
    alleles = haplotypes.view(np.uint8).T.copy()[:, None] >> np.arange(8, dtype=np.uint8)[:, None]
    alleles = np.bitwise_and(alleles, 1, out=alleles).reshape(-1, 2 * people)[:sites]
    if calls.min() == ABSENT:  # a haploid's missing call was drawn twice
        np.copyto(alleles[:, 1::2], alleles[:, ::2], where=calls[:, :, 1] == ABSENT)
    return alleles


def _mirror(packed: np.ndarray) -> np.ndarray:
    """The same bits with the last site first."""
    return np.ascontiguousarray(_MIRRORED_BYTES.take(packed.view(np.uint8))[..., ::-1]).view(np.uint32)
