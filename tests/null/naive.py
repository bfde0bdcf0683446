"""The mixed model in the textbook's matrices."""

import numpy as np


def relationships(g):
    copies = g.sum(axis=2).astype(float)
    copies = copies[abs(copies.mean(axis=1) / 2 - 0.5) <= 0.48]
    z = (copies - copies.mean(axis=1, keepdims=True)) / copies.std(axis=1, keepdims=True)
    return z.T @ z / len(z)


def projection(kinship, share, strata):
    """P, and the part of the restricted deviance that does not depend on the trait."""
    x = (strata[:, None] == np.unique(strata)).astype(float)
    v = share * kinship + (1 - share) * np.eye(len(kinship))
    inverse = np.linalg.inv(v)
    middle = x.T @ inverse @ x
    return inverse - inverse @ x @ np.linalg.solve(middle, x.T @ inverse), sum(
        np.linalg.slogdet(m)[1] for m in (v, middle)
    )


def best_share(kinship, y, strata, shares):
    def deviance(share):
        p, determinants = projection(kinship, share, strata)
        return determinants + (len(y) - len(set(strata))) * np.log(y @ p @ y)

    return min(shares, key=deviance)


def score_test(copies, y, p, freedom):
    return (copies @ p @ y) ** 2 / (copies @ p @ copies) / (y @ p @ y / freedom)
