"""Plain twins of the coding and of the search for bumps."""


def sites(calls, phased, order):
    """(marker, allele, major, coded calls) for each site of nested lists (markers, people, 2)."""
    found = []
    for k, row in enumerate(calls):

        def precedence(a, k=k, row=row):
            copies = [row[v].count(a) for v in order]
            return sum(copies), copies, [bool(phased[k][v]) and row[v][0] == a for v in order]

        ranked = sorted(sorted({a for call in row for a in call if a >= 0}), key=precedence, reverse=True) or [0]
        for allele in ranked[1:] + ranked[:1] * (len(ranked) > 2) or [int(ranked[0] == 0)]:
            coded = [[a if a < 0 else int(a == allele) for a in call] for call in row]
            coded = [[0, 1] if call == [1, 0] and not phased[k][v] else call for v, call in enumerate(coded)]
            found.append((k, allele, ranked[allele == ranked[0]], coded))
    return found


def tops(lod):
    """The rows from which the curve falls below half before it reaches a higher row, or an equal earlier one."""

    def falls_first(height, onward, higher):
        for value in onward:
            if value < height - abs(height) / 2:
                return True
            if higher(value):
                return False
        return True

    return [
        k
        for k, height in enumerate(lod)
        if falls_first(height, lod[:k][::-1], height.__le__) and falls_first(height, lod[k + 1 :], height.__lt__)
    ]
