"""Each chromosome's closest relatives at a point, by the length of the stretch that they share around it."""

import numpy as np

RELATIVES = 40
WINDOW = 24  # candidates on each side of a chromosome, in the order of its left flank and in that of its right
WORDS = 2  # of 64 sites, on each side
SLACK = 8  # sites added to each side's length, so that a match on one side alone still counts


def nearest_relatives(alleles: np.ndarray, gap: int) -> np.ndarray:
    """(chromosomes, RELATIVES), the closest first, from other people. Where there are too few, -1."""
    count = alleles.shape[1]
    flanks = [_words(side) for side in (alleles[:gap][::-1], alleles[gap:])]
    steps = np.r_[-WINDOW:0, 1 : WINDOW + 1]
    orders = [np.lexsort(words[::-1]) for words in flanks]
    ranks = [np.argsort(order) for order in orders]
    places = [rank[:, None] + steps for rank in ranks]
    first, second = (order[place.clip(0, count - 1)] for order, place in zip(orders, places, strict=True))
    candidates = np.hstack([first, second])
    usable = np.hstack([(place >= 0) & (place < count) for place in places])
    usable[:, len(steps) :] &= np.abs(ranks[0][second] - ranks[0][:, None]) > WINDOW  # or it is there twice
    usable &= candidates // 2 != np.arange(count)[:, None] // 2
    closeness = usable * (_matching(flanks[0], candidates) + SLACK) * (_matching(flanks[1], candidates) + SLACK)
    best = np.argsort(-closeness.astype(np.int16), axis=1, kind="stable")[:, :RELATIVES]
    return np.take_along_axis(np.where(usable, candidates, -1), best, axis=1)


def _words(side: np.ndarray) -> np.ndarray:
    """uint64 (WORDS, chromosomes), with the nearest site in the highest bit of the first."""
    bits = np.zeros((side.shape[1], 64 * WORDS), np.uint8)
    bits[:, : len(side)] = side[: 64 * WORDS].T
    return np.packbits(bits, axis=1).view(">u8").T.astype(np.uint64)


def _matching(words: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The sites that each chromosome and each of its candidates share before they differ."""
    length = np.zeros(candidates.shape, np.int32)
    for index, word in enumerate(words):
        length += (length == 64 * index) * (64 - np.frexp(word[:, None] ^ word[candidates])[1]).clip(min=0)
    return length
