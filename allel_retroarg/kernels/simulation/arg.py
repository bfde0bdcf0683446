"""The retrospective ARG of the paper's section 3, drawn backwards in time. Time is in generations, place in Morgans.

As in Hudson's algorithm, a lineage is a linked list of the segments that are ancestral to the sample, and a
recombination is drawn only where it can matter. Here that stretch also reaches to the disease locus, since a break
between the locus and the segments moves them to a chromosome of either subpopulation.

The lineages of a subpopulation fill every second slot: slot = 2 * index + (1 if mutated). `spans` is a binary tree of
sums over the slots' recombining lengths. All state lives in the caller's arrays, so a run can stop for room and go on.
"""

import numpy as np

from allel_retroarg.kernels.jit import kernel


def _record(floats: str, integers: str, width: str = "i8") -> np.dtype:
    fields = [(name, "f8") for name in floats.split()] + [(name, width) for name in integers.split()]
    return np.dtype(fields, align=True)


SEGMENT = _record("left right", "node leaves next last")  # only the head of a list knows its last
LINEAGE = _record("low", "head")
NODE = _record("time crossover", "mutated", "i4")
EDGE = _record("left right", "parent child", "i4")  # parent is NONE above a founder
EPOCH = _record("end unmutated_rate mutated_rate frequency", "")
STATE = _record(
    "time length locus mutation_time founder_time",
    "samples graph epoch unmutated mutated segments live free nodes edges mutation_node",
)
# NumPy's integers, as Numba would compile a helper again for each plain literal that it is given.
NONE, NEVER, UNMUTATED, EVERYTHING = np.array([-1, 2**62, 0, 0], np.int64)
DONE, PAUSED, FULL = 0, 1, 2


@kernel
def _new_segment(state: np.ndarray, segments: np.ndarray, left: float, right: float, node: int, leaves: int) -> int:
    run = state[0]
    index = run.free
    if index == NONE:
        index = run.segments
        run.segments += 1
    else:
        run.free = segments[index].next
    run.live += 1
    segment = segments[index]
    segment.left, segment.right, segment.node, segment.leaves = left, right, node, leaves
    segment.next, segment.last = NONE, index
    return index


@kernel
def _new_node(state: np.ndarray, nodes: np.ndarray, mutated: int, crossover: float) -> int:
    run = state[0]
    node = nodes[run.nodes]
    node.time, node.mutated, node.crossover = run.time, mutated, crossover
    run.nodes += 1
    return run.nodes - 1


@kernel
def _add_edge(
    state: np.ndarray, edges: np.ndarray, last: int, left: float, right: float, parent: int, child: int
) -> int:
    """Record an edge, by lengthening the edge `last` if that is its left neighbour."""
    if last != NONE and edges[last].child == child and edges[last].right == left:
        edges[last].right = right
        return last
    run = state[0]
    edge = edges[run.edges]
    edge.left, edge.right, edge.parent, edge.child = left, right, parent, child
    run.edges += 1
    return run.edges - 1


@kernel
def _set_span(spans: np.ndarray, slot: int, span: float) -> None:
    at = len(spans) // 2 + slot
    spans[at] = span
    while at > 1:
        span += spans[at ^ 1]
        at >>= 1
        spans[at] = span


@kernel
def _insert(
    state: np.ndarray, segments: np.ndarray, lineages: np.ndarray, spans: np.ndarray, head: int, mutated: int
) -> None:
    if head == NONE:
        return
    run = state[0]
    low, high = segments[head].left, segments[segments[head].last].right
    if run.time < run.mutation_time:
        low, high = min(low, run.locus), max(high, run.locus)
    slot = 2 * run.mutated + 1 if mutated else 2 * run.unmutated
    run.mutated += mutated
    run.unmutated += 1 - mutated
    lineages[slot].head, lineages[slot].low = head, low
    _set_span(spans, slot, high - low)


@kernel
def _remove(state: np.ndarray, lineages: np.ndarray, spans: np.ndarray, slot: int) -> int:
    run = state[0]
    mutated = slot & 1
    run.mutated -= mutated
    run.unmutated -= 1 - mutated
    last = 2 * run.mutated + 1 if mutated else 2 * run.unmutated
    head = lineages[slot].head
    lineages[slot].head, lineages[slot].low = lineages[last].head, lineages[last].low
    _set_span(spans, slot, spans[len(spans) // 2 + last])
    _set_span(spans, last, 0.0)
    return head


@kernel
def _merge(
    state: np.ndarray,
    segments: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    first: int,
    second: int,
    mutated: int,
    parent: int,
    complete: int,
) -> int:
    """Join two lists of segments (either may be NONE) and return the new head.

    A given `parent` takes every segment; with NONE, a new node takes only those that overlap. A segment with
    `complete` leaves or more has reached its founder, and is dropped.
    """
    run = state[0]
    everywhere = parent != NONE
    may_splice = not everywhere and first != NONE and second != NONE
    first_last, second_last = (segments[first].last, segments[second].last) if may_splice else (NONE, NONE)
    head = tail = first_edge = second_edge = root_edge = NONE
    while first != NONE or second != NONE:
        if first == NONE or (second != NONE and segments[second].left < segments[first].left):
            first, second, first_edge, second_edge = second, first, second_edge, first_edge
            first_last, second_last = second_last, first_last
        a = segments[first]
        left, right, node, leaves = a.left, a.right, a.node, a.leaves
        overlap = second != NONE and segments[second].left == left
        if second != NONE:
            right = min(right, segments[second].right if overlap else segments[second].left)
        if overlap or everywhere:
            if parent == NONE:
                parent = _new_node(state, nodes, mutated, np.nan)
            if node != parent:
                first_edge = _add_edge(state, edges, first_edge, left, right, parent, node)
            node = parent
        if overlap:
            b = segments[second]
            if b.node != parent:
                second_edge = _add_edge(state, edges, second_edge, left, right, parent, b.node)
            leaves += b.leaves
            b.left = right
            if b.right == right:
                second, b.next, run.free = b.next, run.free, second
                run.live -= 1
        a.left = right
        if a.right == right:
            first, a.next, run.free = a.next, run.free, first
            run.live -= 1

        if leaves >= complete:
            root_edge = _add_edge(state, edges, root_edge, left, right, NONE, node)
        elif tail == NONE:
            head = tail = _new_segment(state, segments, left, right, node, leaves)
        elif segments[tail].right == left and segments[tail].node == node and segments[tail].leaves == leaves:
            segments[tail].right = right
        else:
            segments[tail].next = _new_segment(state, segments, left, right, node, leaves)
            tail = segments[tail].next
        # What is left of one list may all lie before the other, and then needs no walk.
        splice = may_splice and not overlap and first != NONE
        if splice and (second == NONE or segments[first_last].right <= segments[second].left):
            segments[tail].next, tail, first = first, first_last, NONE
    if head != NONE:
        segments[head].last = tail
    return head


@kernel
def _split(state: np.ndarray, segments: np.ndarray, head: int, crossover: float) -> tuple[int, int]:
    """The lists to the left and the right of a crossover."""
    before, at, last = NONE, head, segments[head].last
    while at != NONE and segments[at].right <= crossover:
        before, at = at, segments[at].next
    if at != NONE and segments[at].left < crossover:
        cut = segments[at]
        before, at = at, _new_segment(state, segments, crossover, cut.right, cut.node, cut.leaves)
        segments[at].next, cut.right = cut.next, crossover
        last = at if last == before else last
    if at != NONE:
        segments[at].last = last
    if before == NONE:
        return before, at
    segments[before].next, segments[head].last = NONE, before
    return head, at


@kernel
def start(
    state: np.ndarray,
    segments: np.ndarray,
    lineages: np.ndarray,
    spans: np.ndarray,
    nodes: np.ndarray,
    carriers: np.ndarray,
) -> None:
    """Set A(0): one whole lineage for each of `carriers`, bool (chromosomes,). `spans` must hold only zeros."""
    run = state[0]
    run.time, run.samples, run.free, run.mutation_node = 0.0, len(carriers), NONE, NONE
    run.epoch = run.unmutated = run.mutated = run.segments = run.live = run.nodes = run.edges = 0
    # Leaves are counted only to find common ancestors; without the counts, neighbouring segments fuse more often.
    leaves = np.int64(run.founder_time == np.inf)
    for carrier in carriers:
        node = _new_node(state, nodes, np.int64(carrier), np.nan)
        head = _new_segment(state, segments, 0.0, run.length, node, leaves)
        _insert(state, segments, lineages, spans, head, np.int64(carrier))


@kernel
def advance(
    state: np.ndarray,
    segments: np.ndarray,
    lineages: np.ndarray,
    spans: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    epochs: np.ndarray,
    steps: int,
    rng: np.random.Generator,
) -> int:
    """Draw up to `steps` events of the four kinds. Returns DONE, PAUSED, or FULL when the arrays need more room.

    `epochs` holds each pair's coalescence rates and p(t) up to each `end`. One epoch ends at the mutation, and the
    last at the founder generation; if that is infinite, each segment is followed to its common ancestor.
    """
    run = state[0]
    for _ in range(steps):
        count = run.unmutated + run.mutated
        if count == 0:
            return DONE
        if (
            3 * run.live + 8 > min(len(segments), len(edges) - run.edges)
            or 2 * count + 4 > len(lineages)
            or run.nodes + count + 4 > len(nodes)
        ):
            return FULL
        # Until the mutation nothing is complete, so that the mutated chromosome always has a node.
        complete = run.samples if run.time >= run.mutation_time else NEVER

        # The rates are constant within an epoch, so one exponential draw is spent across them.
        hazard = -np.log(1.0 - rng.random())
        while True:
            epoch = epochs[run.epoch]
            mutated_rate = 0.5 * run.mutated * (run.mutated - 1.0) * epoch.mutated_rate
            coalescence = mutated_rate + 0.5 * run.unmutated * (run.unmutated - 1.0) * epoch.unmutated_rate
            total = coalescence + spans[1]
            when = run.time + max(hazard / total, run.time * 1e-15)  # a parent must be older than its child
            if when < epoch.end:
                run.time = when
                break
            hazard = max(hazard - total * (epoch.end - run.time), 1e-300)
            run.time = epoch.end
            run.epoch += 1
            if run.time == run.mutation_time or run.time == run.founder_time:
                break

        if run.time == run.mutation_time or run.time == run.founder_time:
            founders = run.time == run.founder_time
            complete = EVERYTHING if founders else run.samples
            head = NONE
            if run.time == run.mutation_time and run.mutated:  # μ_M is infinite: every mutated lineage coalesces
                run.mutation_node = _new_node(state, nodes, UNMUTATED, np.nan)
                while run.mutated:
                    other = _remove(state, lineages, spans, 2 * run.mutated - 1)
                    head = _merge(state, segments, nodes, edges, head, other, UNMUTATED, run.mutation_node, NEVER)
            # Each unmutated lineage becomes a founder, or goes back in without its reach to the locus.
            for index in range(run.unmutated - 1, -1, -1):
                other = _remove(state, lineages, spans, 2 * index)
                parent = _new_node(state, nodes, UNMUTATED, np.nan) if founders else NONE
                other = _merge(state, segments, nodes, edges, other, NONE, UNMUTATED, parent, complete)
                _insert(state, segments, lineages, spans, other, UNMUTATED)
            head = _merge(state, segments, nodes, edges, head, NONE, UNMUTATED, NONE, complete)
            _insert(state, segments, lineages, spans, head, UNMUTATED)
            continue

        choice = rng.random() * total
        if choice < coalescence:  # events 1 and 2
            mutated = np.int64(choice < mutated_rate)
            size = run.mutated if mutated else run.unmutated
            head = _remove(state, lineages, spans, 2 * int(rng.random() * size) + mutated)
            other = _remove(state, lineages, spans, 2 * int(rng.random() * (size - 1)) + mutated)
            parent = _new_node(state, nodes, mutated, np.nan) if run.graph else NONE
            head = _merge(state, segments, nodes, edges, head, other, mutated, parent, complete)
            _insert(state, segments, lineages, spans, head, mutated)
        else:  # events 3 and 4
            offset, at = rng.random() * spans[1], 1
            while at < len(spans) // 2:
                at *= 2
                if offset >= spans[at] and spans[at + 1] > 0.0:
                    offset -= spans[at]
                    at += 1
            slot = at - len(spans) // 2
            crossover = lineages[slot].low + offset
            parts = _split(state, segments, _remove(state, lineages, spans, slot), crossover)
            for side in range(2):
                head = parts[side]
                holds_locus = (crossover < run.locus) == (side == 1)
                mutated = np.int64(slot & 1 if holds_locus else rng.random() < epoch.frequency)
                if run.graph and head != NONE:
                    parent = _new_node(state, nodes, mutated, crossover)
                    head = _merge(state, segments, nodes, edges, head, NONE, mutated, parent, complete)
                _insert(state, segments, lineages, spans, head, mutated)
    return PAUSED
