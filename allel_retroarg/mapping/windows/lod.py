"""The published LOD score: equations (19) and (20)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from allel_retroarg.kernels.windows import add_log_products
from allel_retroarg.mapping.adjust import centre
from allel_retroarg.mapping.relabel import Relabellings
from allel_retroarg.mapping.windows.products import FEW_PEOPLE, Terms, log_mixtures, log_sum_exp
from allel_retroarg.mapping.windows.sliding import Scorer, Sliding
from allel_retroarg.mapping.windows.weights import Weights
from allel_retroarg.mapping.windows.window import Locus, Window

IMPOSSIBLE = 1e-100  # stands for a likelihood ratio or a prior of 0, whose logarithm would spoil a product
NEGLIGIBLE = 1e-6  # the mean share of a relabelling's sum that may be left out; the observed sum is complete


@dataclass(frozen=True)
class Lod(Sliding):
    """The sum over founder haplotypes of a product over people."""

    def scorer(self, null: Relabellings) -> Scorer:
        weights = Weights(self.model, null)
        if not weights.binary:
            return lambda window, loci: np.array([_graded(weights, window, locus) for locus in loci])
        chance = null.scores - centre(null.scores, null.strata)
        parts = partial(_binary_terms, weights, chance)
        return lambda window, loci: log_mixtures(parts(window, loci), len(loci), window, null)


def _binary_terms(weights: Weights, chance: np.ndarray, window: Window, loci: list[Locus]) -> Iterator[Terms]:
    """Each haplotype's term is log-linear in the groups' numbers of cases; `chance` is each person's of being one."""
    null, sizes, by_status = weights.null, window.sizes, weights.by_status(window)
    cases, expected, people = window.totals(null.scores), window.totals(chance), len(chance)
    for row, locus in enumerate(loci):
        best_mean, best_slopes, best_observed = -np.inf, np.zeros(len(sizes)), -np.inf
        for prior, ratios in window.founders(locus):
            logs = np.log(np.maximum(by_status @ ratios, IMPOSSIBLE))
            slopes = logs[:, 1] - logs[:, 0]
            with np.errstate(divide="ignore"):
                base = np.maximum(np.log(prior), -1e9) + sizes @ logs[:, 0]
            observed = base + cases @ slopes
            if people <= FEW_PEOPLE or not null.count:
                yield Terms(row, observed, slopes, slice(None))
                continue
            # Most haplotypes add nothing. A term's mean ratio to the best one is bounded as in Hoeffding's lemma.
            mean = base + expected @ slopes
            if mean.max() > best_mean:
                best_mean, best_slopes = mean.max(), slopes[:, mean.argmax()]
            gaps = slopes - best_slopes[:, None]
            squares = (sizes @ gaps**2 - (sizes @ gaps) ** 2 / people) / (1 - (null.strata.max() + 1) / (people + 1))
            bound = np.exp(np.minimum(mean - best_mean + squares / 8, 0))
            allowed, order = NEGLIGIBLE * len(prior) / 2 ** len(window.pos), np.argsort(bound, kind="stable")
            best_observed = max(best_observed, observed.max())
            needed = observed > best_observed + np.log(NEGLIGIBLE / 2 ** len(window.pos))  # so that ties stay ties
            needed[order[np.cumsum(bound[order]) > allowed]] = True
            yield Terms(row, observed, slopes, needed)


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
