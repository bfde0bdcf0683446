"""Plain readers and rules for the tracks, from the formats' specifications."""

import math
import re
from itertools import pairwise


def read_bed(text, lengths=None, disjoint=False):
    """The rows of a BED or bedGraph, with integer ends, after checking all that both formats demand."""
    rows = []
    for line in text.split("\n")[:-1]:
        if line.startswith("track "):
            assert not rows
            continue
        chrom, start, end, *rest = line.split("\t")
        assert line.split() == [chrom, start, end, *rest]
        assert re.fullmatch(r"\d+", start) and re.fullmatch(r"\d+", end)
        assert int(start) < int(end) <= (lengths or {}).get(chrom, math.inf)
        rows.append((chrom, int(start), int(end), *rest))
    assert len({len(row) for row in rows}) <= 1
    for before, after in pairwise(rows):
        assert (before[0].encode(), before[1]) <= (after[0].encode(), after[1])
        assert not disjoint or before[0] != after[0] or before[2] <= after[1]
    return rows


def nearest_score(scores, base):
    """The score at the position nearest to a 1-based base, the lower of two; None beyond the ends."""
    if not min(scores) <= base <= max(scores):
        return None
    score = scores[min(scores, key=lambda pos: (abs(pos - base), pos))]
    return score if math.isfinite(score) else None
