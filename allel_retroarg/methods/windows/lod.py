"""The published LOD score: equations (19) and (20)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from allel_retroarg.kernels.windows import add_log_products
from allel_retroarg.methods.windows.products import FEW_PEOPLE, Terms, log_mixtures, log_sum_exp
from allel_retroarg.methods.windows.sliding import Sliding, WindowScore
from allel_retroarg.methods.windows.weights import Weights
from allel_retroarg.methods.windows.window import Locus, Window
from allel_retroarg.null.covariates import centre
from allel_retroarg.null.protocol import Relabellings

IMPOSSIBLE = 1e-100  # stands for a likelihood ratio of 0, whose logarithm would spoil a product
NEGLIGIBLE = 1e-4  # the mean share of a relabelling's sum that may be left out; the observed sum is complete
BLOCKS_SIFTED = 8  # together, as a term can be dropped only beside a larger one


@dataclass(frozen=True)
class Lod(Sliding):
    """The sum over founder haplotypes of a product over people."""

    def scorer(self, null: Relabellings) -> WindowScore:
        weights = Weights(self.model, null)
        if not weights.binary:
            return lambda window, loci: np.array([_graded(weights, window, locus) for locus in loci])
        chance = null.scores - centre(null.scores, null.strata)
        parts = partial(_binary_terms, weights, chance)
        return lambda window, loci: log_mixtures(parts(window, loci), len(loci), window, null)


def _binary_terms(weights: Weights, chance: np.ndarray, window: Window, loci: list[Locus]) -> Iterator[Terms]:
    """Each haplotype's term is log-linear in the groups' numbers of cases; `chance` is each person's of being one."""
    null, by_status, cases = weights.null, weights.by_status(window), window.totals(weights.null.scores)
    for row, locus in enumerate(loci):
        blocks = (_log_linear(prior, by_status @ ratios, window.sizes) for prior, ratios in window.founders(locus))
        sieve = _Sieve(window, chance, null.strata)
        while some := list(islice(blocks, BLOCKS_SIFTED)):
            base, slopes = (np.concatenate(arrays, axis=-1) for arrays in zip(*some, strict=True))
            observed = base + cases @ slopes
            sift = null.count and len(chance) > FEW_PEOPLE
            yield Terms(row, observed, slopes, sieve.needed(base, slopes, observed) if sift else slice(None))


def _log_linear(prior: np.ndarray, factors: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log terms if no one were a case, and their slopes, from the factors of (20): (groups, status, haplotypes)."""
    logs = np.log(np.maximum(factors, IMPOSSIBLE, out=factors), out=factors)
    log_prior = np.log(prior, out=np.full(len(prior), -1e9), where=prior > 0)
    return log_prior + sizes @ logs[:, 0], logs[:, 1] - logs[:, 0]


class _Sieve:
    """Finds the founder haplotypes that add anything to a relabelling's sum, which most do not.

    By Jensen's inequality the sum is at least a weighted geometric mean of terms, and a term's expected ratio to that
    is taken from Hoeffding's lemma. Terms are dropped, the smallest first, while these ratios add up to NEGLIGIBLE.
    """

    def __init__(self, window: Window, chance: np.ndarray, strata: np.ndarray) -> None:
        self.sizes, self.expected, self.haplotypes = window.sizes, window.totals(chance), 2 ** len(window.pos)
        self.stretch = len(chance) / (len(chance) - strata.max())  # small strata vary more than independent labels
        self.floor, self.floor_slopes, self.observed = -np.inf, np.zeros(len(self.sizes)), -np.inf

    def needed(self, base: np.ndarray, slopes: np.ndarray, observed: np.ndarray) -> np.ndarray:
        """bool (haplotypes,), given these terms and those that came before."""
        mean = base + self.expected @ slopes
        if (floor := float(log_sum_exp(mean.copy()))) > self.floor:
            self.floor, self.floor_slopes = floor, slopes @ np.exp(mean - floor)
        self.observed = np.logaddexp(self.observed, log_sum_exp(observed.copy()))
        gaps = slopes - self.floor_slopes[:, None]
        sums = self.sizes @ gaps
        squares = self.sizes @ np.square(gaps, out=gaps) - sums**2 / self.sizes.sum()
        share = np.exp(np.minimum(mean - self.floor + self.stretch * squares / 8, 0))
        share = np.maximum(share, np.exp(observed - self.observed))  # for the relabellings like the observed one
        order = np.argsort(share, kind="stable")
        needed = np.zeros(len(base), bool)
        needed[order] = np.cumsum(share[order]) > NEGLIGIBLE * len(base) / self.haplotypes
        return needed


def _graded(weights: Weights, window: Window, locus: Locus) -> np.ndarray:
    """(relabellings + 1,): for any other trait, each relabelling needs its own product over people."""
    scores = np.full(weights.null.count + 1, -np.inf)
    ((pilot, pilot_copies),) = weights.relabelled(window, slice(1))

    def logs(base: np.ndarray, ratios: np.ndarray, copies: np.ndarray) -> np.ndarray:
        out = np.repeat(base[:, None], copies.shape[2], axis=1)
        add_log_products(ratios, window.group, copies, out)
        return out

    typical = weights.table(window).mean(axis=1)[window.haploid.astype(np.intp), None]
    for prior, ratios in window.founders(locus):
        if not prior.any():
            continue
        ratios = np.compress(prior > 0, ratios, axis=2)
        scale = np.maximum(typical @ ratios, IMPOSSIBLE)  # factors near 1 can be multiplied without overflow
        ratios /= scale
        base = np.log(prior[prior > 0]) + window.sizes @ np.log(scale[:, 0])
        terms = logs(base, ratios, pilot_copies)
        scores[pilot] = np.logaddexp(scores[pilot], log_sum_exp(terms.copy()))
        # The first relabellings show which haplotypes could matter in the others.
        shares = terms - scores[pilot]
        needed = shares.max(axis=1) + 4 * shares.std(axis=1) > np.log(NEGLIGIBLE / 2 ** len(window.pos))
        needed |= len(window.group) <= FEW_PEOPLE
        if needed.any():
            base, ratios = base[needed], np.compress(needed, ratios, axis=2)
            for columns, copies in weights.relabelled(window, slice(1, None)):
                scores[columns] = np.logaddexp(scores[columns], log_sum_exp(logs(base, ratios, copies)))
    return scores
