"""P(g | A) of equations (5), (8) and (9), for ARGs drawn by `kernels.simulation.arg`.

Numba's cache will not notice an edit to that file: touch this one too.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel
from allel_retroarg.kernels.simulation.arg import DONE, NEVER, advance, start


@kernel
def _prune(
    counts: np.ndarray,
    phase: int,
    edges: np.ndarray,
    tree: np.ndarray,
    flip: np.ndarray,
    frequency: float,
    below: np.ndarray,
) -> float:
    """P(one marker's alleles | its tree), by Felsenstein's pruning; bit j of `phase` orders heterozygote j.

    `tree` lists the marker's edges, youngest first. `below[node, a]` is left as P(alleles under node | node has a).
    """
    for index in tree:
        if edges[index].parent >= 0:
            below[edges[index].parent, 0] = below[edges[index].parent, 1] = 1.0
    for person in range(len(counts)):
        for side in range(2):
            allele = side ^ (phase & 1) if counts[person] == 1 else counts[person] // 2
            below[2 * person + side, 0], below[2 * person + side, 1] = allele != 1, allele != 0  # -1 fits both
        if counts[person] == 1:
            phase >>= 1
    probability = 1.0
    for index in tree:
        parent, zero, one = edges[index].parent, below[edges[index].child, 0], below[edges[index].child, 1]
        if parent >= 0:
            below[parent, 0] *= zero + flip[index] * (one - zero)
            below[parent, 1] *= one + flip[index] * (zero - one)
    for index in tree:
        if edges[index].parent < 0:
            probability *= (1 - frequency) * below[edges[index].child, 0] + frequency * below[edges[index].child, 1]
    return probability


@kernel
def log_likelihoods(
    state: np.ndarray,
    segments: np.ndarray,
    lineages: np.ndarray,
    spans: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    epochs: np.ndarray,
    carriers: np.ndarray,
    counts: np.ndarray,
    place: np.ndarray,
    frequency: np.ndarray,
    rate: np.ndarray,
    panel: np.ndarray,
    rng: np.random.Generator,
    out: np.ndarray,
) -> bool:
    """Fill `out` with log P(g | A) for one ARG a row of `carriers`; False if an ARG did not fit in the arrays.

    `counts` is (markers, people) ALT counts or -1; `place`, `frequency` and the mutation `rate` are (markers,).
    Founders in equilibrium are summed out exactly. With a `panel` (uint64 haplotypes), their alleles are then drawn
    from that posterior, and weighed by the panel's frequency of each founder over its frequency in equilibrium.
    """
    tree, flip, below = np.empty(len(edges), np.int64), np.empty(len(edges)), np.empty((len(nodes), 2))
    known, alleles = np.zeros(len(nodes), np.uint64), np.zeros(len(nodes), np.uint64)
    run = state[0]
    for draw in range(len(out)):
        start(state, segments, lineages, spans, nodes, carriers[draw])
        if advance(state, segments, lineages, spans, nodes, edges, epochs, NEVER, rng) != DONE:
            return False
        log_total = 0.0
        for marker in range(len(counts)):
            size = phases = 0
            for index in range(run.edges):
                edge = edges[index]
                if edge.left <= place[marker] < edge.right:
                    tree[size] = index
                    size += 1
                    if edge.parent >= 0:
                        flip[index] = (
                            -np.expm1(2 * rate[marker] * (nodes[edge.child].time - nodes[edge.parent].time)) / 2
                        )
            for count in counts[marker]:
                phases += count == 1
            total, chosen, f = 0.0, 0, frequency[marker]
            for phase in range(1 << phases):
                probability = _prune(counts[marker], phase, edges, tree[:size], flip, f, below)
                total += probability
                if len(panel) and rng.random() * total < probability:
                    chosen = phase
            log_total += np.log(total)
            if len(panel) and total > 0:
                _prune(counts[marker], chosen, edges, tree[:size], flip, f, below)
                for index in tree[:size]:
                    if edges[index].parent < 0:
                        founder = edges[index].child
                        alt = (
                            rng.random() * ((1 - f) * below[founder, 0] + f * below[founder, 1]) < f * below[founder, 1]
                        )
                        known[founder] |= np.uint64(1) << np.uint64(marker)
                        alleles[founder] |= np.uint64(alt) << np.uint64(marker)
                        log_total -= np.log(f if alt else 1 - f)
        for founder in range(run.nodes):
            if known[founder]:
                matches = 0
                for haplotype in panel:
                    matches += haplotype & known[founder] == alleles[founder]
                log_total += np.log(matches / len(panel))
                known[founder] = alleles[founder] = 0
        out[draw] = log_total
    return True
