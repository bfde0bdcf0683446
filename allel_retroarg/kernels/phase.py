"""Phasing and imputation: a vote among PBWT neighbours, then Li and Stephens' copying model.

Haplotypes are packed 32 sites to a word, the first site in the lowest bit: uint32 (haplotypes, words). Person v has
haplotypes 2v and 2v + 1.
"""

from typing import Any

import numpy as np

from allel_retroarg.kernels.jit import bare_kernel
from allel_retroarg.kernels.lanes import WIDTH, count_bits, full, least, load, store, total, totals, view, where

FEWEST_CALLS = 22  # of a word's 32


@bare_kernel
def vote(
    calls: np.ndarray,
    phased: np.ndarray,
    frequency: np.ndarray,
    work: np.ndarray,
    belief: np.ndarray,
    packed: np.ndarray,
) -> None:
    """A first guess: at each site, haplotypes take after those that share the longest stretch behind them.

    `calls` is int8 (sites, people, 2) and `phased` bool (sites, people). `packed`, uint32 (words, people, 5) and all 0,
    receives the two haplotypes and three masks: the called sites, the heterozygous ones, and those of given phase.
    `work` is uint32 (4, haplotypes). `belief`, float32 and 0, is by rank, with two blanks at each end; +1 is allele 1.
    """
    sites, people, _ = calls.shape
    count = 2 * people
    order, rank, ones, unsure = work[0], work[1], work[2], work[3]
    for h in range(count):
        order[h], rank[h] = h, h + 2
    for k in range(sites):
        word, shift = k >> 5, k & 31
        open_calls = 0
        for v in range(people):
            a, b = calls[k, v, 0], calls[k, v, 1]
            b = a if b < 0 else b
            sure = (a >= 0) & ((a == b) | phased[k, v])
            packed[word, v, 2] |= (a >= 0) << shift
            packed[word, v, 3] |= (a != b) << shift
            packed[word, v, 4] |= phased[k, v] << shift
            belief[rank[2 * v]] = sure * (2 * a - 1)
            belief[rank[2 * v + 1]] = sure * (2 * b - 1)
            unsure[open_calls] = v
            open_calls += not sure
        lean = frequency[k] / 2 - 0.25
        for _ in range(2):
            for u in range(open_calls):
                v = unsure[u]
                i, j = rank[2 * v], rank[2 * v + 1]
                first = belief[i - 1] + belief[i + 1] + 0.45 * (belief[i - 2] + belief[i + 2])
                second = belief[j - 1] + belief[j + 1] + 0.45 * (belief[j - 2] + belief[j + 2])
                if calls[k, v, 0] >= 0:
                    difference = 0.3 * (first - second)
                    belief[i] = difference if abs(difference) > 1e-3 else -1e-3  # never 0, for the two must differ
                    belief[j] = -belief[i]
                else:
                    belief[i], belief[j] = 0.2 * (first + lean), 0.2 * (second + lean)
        low = high = 0
        for i in range(count):
            h = order[i]
            allele = int(belief[i + 2] > 0)
            packed[word, h >> 1, h & 1] |= allele << shift
            order[np.uint64(low)] = ones[np.uint64(high)] = h
            low, high = low + 1 - allele, high + allele
        for i in range(high):
            order[low + i] = ones[i]
        for i in range(count):
            rank[order[i]] = i + 2


@bare_kernel
def neighbours(haplotypes: np.ndarray, called: np.ndarray, work: np.ndarray, found: np.ndarray) -> None:
    """At every eighth site, the nearest other person's haplotype on either side in the positional Burrows-Wheeler
    transform (Durbin 2014), or -1, in `found`: int32 (stops, haplotypes, 2).

    Those who lack many calls there are passed over: copying one another would make a false haplotype of them.
    Here `haplotypes` and `called` have a row for each word. `work` is uint32 (4, haplotypes or 257 if more).
    """
    stops, count = found.shape[:2]
    order, previous, keys, starts = work[0], work[1], work[2], work[3]
    for h in range(count):
        order[h] = h
    for stop in range(stops):  # one pass of a radix sort takes the transform through eight sites
        for byte in range(257):
            starts[byte] = 0
        for h in range(count):
            keys[h] = haplotypes[stop >> 2, h] >> (8 * (stop & 3)) & 255
            starts[keys[h] + 1] += 1
        for byte in range(256):
            starts[byte + 1] += starts[byte]
        order, previous = previous, order
        for i in range(count):
            moved = previous[i]
            order[starts[keys[moved]]] = moved
            starts[keys[moved]] += 1
        for side in range(2):
            latest: Any = -1
            earlier = -1  # two fit haplotypes just passed, of different people
            for i in range(count):
                here = np.int64(order[count - 1 - i if side else i])
                same = latest >> 1 == here >> 1
                found[stop, here, side] = earlier if same else latest
                word = called[stop >> 2, here >> 1]
                if count_bits(word) >= FEWEST_CALLS and count_bits(word >> (8 * (stop & 3)) & 255) >= 5:
                    latest, earlier = here, earlier if same else latest


@bare_kernel
def _mosaics(
    haplotypes: np.ndarray, found: np.ndarray, v: int, slot_of: np.ndarray, work: np.ndarray, panel: np.ndarray
) -> None:
    """Fill `panel` (words, WIDTH) with person v's neighbours; a new one takes the slot that was longest unused."""
    stops, words = len(found), haplotypes.shape[1]
    holder, since = work[0], work[1]
    slot: Any
    for slot in range(WIDTH):
        holder[slot], since[slot], work[2, slot] = (2 * v + 2 + slot) % len(haplotypes), 0, slot
    numbers = view(load(work, (2, 0)), np.int32)
    seen = numbers - WIDTH  # stop * WIDTH + slot, so that one minimum finds both
    for stop in range(stops):
        for pick in range(4):
            h = found[stop, 2 * v + (pick & 1), pick >> 1]
            if h < 0:
                continue
            slot = np.int64(slot_of[h])
            if holder[slot] != h:
                oldest = least(seen)
                slot = oldest & (WIDTH - 1)
                if oldest >= 0:
                    handover = (oldest // WIDTH + stop + 5) >> 3  # the word halfway between the two
                    for word in range(since[slot], handover):
                        panel[word, slot] = haplotypes[holder[slot], word]
                    since[slot] = handover
                holder[slot], slot_of[h] = h, slot
            seen = where(numbers == slot, stop * WIDTH + slot, seen)
    for slot in range(WIDTH):
        for word in range(since[slot], words):
            panel[word, slot] = haplotypes[holder[slot], word]


def scratch_for(haplotypes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The `scratch` of `recopy`."""
    count, words = haplotypes.shape
    slots = np.zeros(count, np.uint8), np.empty((2, words, WIDTH), np.uint32), np.empty((3, WIDTH), np.uint32)
    steps = *np.empty((2, 2, 32 * words + 1), np.int64), np.zeros((2, 32 * words + 1), np.float32)
    return *slots, *steps, np.empty((2, 32 * words, WIDTH), np.float32)


@bare_kernel
def recopy(
    haplotypes: np.ndarray,
    found: np.ndarray,
    called: np.ndarray,
    mixed: np.ndarray,
    given: np.ndarray,
    people: np.ndarray,
    distance: np.ndarray,
    error: np.float32,
    luck: np.ndarray,
    scratch: tuple[np.ndarray, ...],
    result: np.ndarray,
    switches: np.ndarray,
) -> None:
    """One pass over `people`: settle each heterozygote in turn, and each missing call, by the copying model.

    The evidence is the two haplotypes as settled so far, and the homozygous calls ahead. Heterozygotes ahead are left
    out, since trusting their last phase preserves its errors. A step runs from one heterozygote to the next. `distance`
    is float32 (sites,), the expected changes of copied haplotype since the first site. Missing alleles are
    drawn, by `luck` (uniform on -1 to 1), since the likeliest would make people with missing calls look alike.
    `result` begins as a copy of the haplotypes and receives the new ones, and `switches` counts each person's changes.
    """
    sites, (slot_of, panels, work, start, masks, jump, ahead) = len(distance), scratch
    one, zero, even = np.float32(1), np.float32(0), np.float32(1 / WIDTH)
    drawn = steps = 0
    # Each step waits for the last, so person u's backward sweep runs beside the forward one of v, who came before.
    for turn in range(len(people) + 1 if len(people) else 0):
        u, v, new, old = people[min(turn, len(people) - 1)], people[turn - 1], turn & 1, ~turn & 1
        forward, steps = steps, 0
        if turn < len(people):
            _mosaics(haplotypes, found, u, slot_of, work, panels[new])
            for k in range(sites):
                start[new, np.uint64(steps)] = k
                steps += ((mixed[u, k >> 5] | 0x10001) >> (k & 31)) & 1
            start[new, steps], jump[new, steps] = sites, 0
        state, first, second, flipped = full(even), full(even), full(even), 0
        for t in range(max(steps, forward)):
            if t < steps:
                back = np.uint64(steps - 1 - t)
                site, stop = start[new, back], start[new, np.uint64(steps - t)]
                word = np.uint64(site >> 5)
                masks[new, back] = mask = ((1 << (stop - site)) - 1) << (site & 31)
                gap = distance[np.uint64(stop - 1)] - distance[np.uint64(max(site - 1, 0))]
                jump[new, back] = r = gap / (one + gap)
                differs = (load(panels, (new, word, 0)) ^ haplotypes[2 * u, word]) & (
                    mask & called[u, word] & ~mixed[u, word]
                )
                state = state * where(differs == 0, one, error)
                store(ahead, (new, back, 0), state)
                state = state * ((one - r) / total(state)) + r * even
            if t >= forward:
                continue
            word, mask, r = np.uint64(start[old, t] >> 5), masks[old, t], jump[old, t + 1]
            copied, future, place = load(panels, (old, word, 0)), load(ahead, (old, t, 0)), mixed[v, word] & mask
            # The last pass's phase mostly stands, so the processor can run on while it is checked.
            free = place & ~given[v, word]
            a = (haplotypes[2 * v, word] ^ (flipped & free)) & mask
            b = (haplotypes[2 * v + 1, word] ^ (flipped & free)) & mask
            with_a = where(((copied ^ a) & place) == 0, one, error)
            with_b = where(((copied ^ b) & place) == 0, one, error)
            likely, other = first * future, second * future
            odds = totals((likely * with_b, other * with_a, likely * with_a, other * with_b))
            if odds[0] * odds[1] > odds[2] * odds[3] and free:
                a, b, with_a, with_b, flipped = a ^ place, b ^ place, with_b, with_a, ~flipped
                switches[v] += 1
            first, second = first * with_a, second * with_b
            blanks = mask & ~called[v, word]
            while blanks:
                blank = blanks & -blanks
                sign = where((copied & blank) == 0, -one, one)
                leans = totals((first * future * (sign + luck[drawn]), second * future * (sign + luck[drawn + 1])))
                a, b = (a & ~blank) | (blank * (leans[0] > zero)), (b & ~blank) | (blank * (leans[1] > zero))
                first = first * where(((copied ^ a) & blank) == 0, one, error)
                second = second * where(((copied ^ b) & blank) == 0, one, error)
                sums = totals((first, second))
                first, second = first * (one / sums[0]), second * (one / sums[1])
                drawn = (drawn + 2) % len(luck)
                blanks ^= blank
            result[2 * v, word] = (result[2 * v, word] & ~mask) | a
            result[2 * v + 1, word] = (result[2 * v + 1, word] & ~mask) | b
            fit = where(((copied ^ a) & (mask & called[v, word] & ~place)) == 0, one, error)
            first, second = first * fit, second * fit
            sums = totals((first, second))
            first = first * ((one - r) / sums[0]) + r * even
            second = second * ((one - r) / sums[1]) + r * even
