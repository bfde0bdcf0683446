"""Close pairs among very many people."""

import numpy as np

from allel_retroarg.kernels.jit import kernel
from allel_retroarg.kernels.lanes import count_bits

TILE = 1024  # people whose sketches stay in the cache


@kernel(fastmath={"reassoc"})
def nearest_pairs(
    sketches: np.ndarray, most_bits: int, values: np.ndarray, partners: np.ndarray, products: np.ndarray
) -> None:
    """Give each person the later people with whose `values` (people, markers) theirs have the highest products.

    Only pairs whose `sketches`, uint64 (words, people), differ in at most `most_bits` are tried. `partners` and
    `products` are (people, kept), and `products` starts at the least that is wanted.
    """
    words, people = sketches.shape
    distance = np.empty(TILE, np.uint64)
    for first in range(0, people, TILE):
        width = min(TILE, people - first)
        for one in range(first + width - 1):
            distance[:] = 0
            for word in range(words):
                own, others = sketches[word, one], sketches[word, first : first + width]
                for k in range(width):
                    distance[k] += count_bits(own ^ others[k])
            close = 0
            for k in range(width):
                close += distance[k] <= np.uint64(most_bits)
            for k in range(max(one + 1 - first, 0), width if close else 0):
                if distance[k] <= np.uint64(most_bits):
                    product = np.float32(0)
                    for marker in range(values.shape[1]):
                        product += values[one, marker] * values[first + k, marker]
                    worst = products[one].argmin()
                    if product > products[one, worst]:
                        partners[one, worst], products[one, worst] = first + k, product
