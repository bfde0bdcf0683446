"""Failed assays: markers whose calls follow the trait where they disagree with what their neighbours predict.

If a marker is truly associated, with the z-score z, then a prediction of it that has the correlation ρ with it is
associated too, with the z-score ρ z ± √(1 - ρ²). Miscalls in one group leave the prediction unassociated. A marker
fails if that is so both of a regression on its neighbours, which is quick, and of a prediction from haplotypes, which
does not mistake a founder's carriers for miscalls.

Nothing predicts a rare allele, but if one group has more miscalls, then rare alleles as a whole follow the trait.
A marker also fails if that could make up much of its association.
"""

import numpy as np

from allel_retroarg.haplotypes.haplotypes import haplotypes_of
from allel_retroarg.haplotypes.sites import Sites, copies_of

FEWEST_PEOPLE = 50
MARGIN = 64  # markers on each side that judge a marker
NEIGHBOURS = 24  # common sites on each side in the regression, in a sample of 20 people for each
COMMON = 0.03
SUSPECT = 2.5  # the z-score from which a marker is examined
SHORTFALL = 2.0, 3.0  # standard errors by which the regression and the haplotypes must fall short of ρ z
SUPPORT = 0.6  # and they must stay under this share of it
OVERDOMINANT, CLEAR = 1.0, 4.5  # the excess of heterozygosity's z-score, and that z-score itself
WIDTHS = (1, 2, 4, 8, 16, 32)  # sites on each side, of the haplotypes that predict
RARE, FEWEST_RARE = 0.01, 20  # the sites that measure a group's surplus of miscalls
SURPLUS = 4.0  # the z-score from which there is one
BIAS, BEYOND_DOUBT = 0.3, 5.0  # a z-score fails if the surplus adds this much to it, unless it is this high without
BLOCK_CALLS = 2**22


def failed_assays(sites: Sites, residual: np.ndarray) -> np.ndarray:
    """The markers that fail, as in `Sites.marker`. `residual` (people,) is the trait less what is expected of it."""
    people = len(residual)
    failed: list[int] = []
    if people < FEWEST_PEOPLE or not residual.any():
        return sites.marker[:0]
    trait = (residual / residual.std()).astype(np.float32)
    common, reach = np.flatnonzero(sites.frequency > COMMON), min(NEIGHBOURS, people // 20)
    step = int(np.clip(BLOCK_CALLS // people, 16, 256))
    surplus = _surplus_of_miscalls(sites, trait, step)
    for first in range(0, len(sites.pos), step):
        copies = _copies(sites, slice(first, first + step))
        additive = _unit(copies) @ trait
        z = np.abs([additive, _unit(_heterozygosity(copies)) @ trait])
        if surplus:
            bias = surplus * np.sign(additive) * _sensitivity(copies)
            failed += list(first + np.flatnonzero((z[0] > SUSPECT) & (bias > BIAS) & (z[0] - bias < BEYOND_DOUBT)))
        suspects = np.flatnonzero((z.max(axis=0) > SUSPECT) & sites.reliable[first : first + step])
        if not len(suspects) or len(common) < 3:
            continue
        copies, excess, suspects = copies[suspects], z[1, suspects] - z[0, suspects], suspects + first
        predicted = _regressed(sites, suspects, copies, common, reach)
        for k in np.flatnonzero(_falls_short(copies, predicted, excess, trait, SHORTFALL[0])):
            predicted = _from_haplotypes(sites, suspects[k], copies[k])
            if _falls_short(copies[[k]], predicted[None], excess[[k]], trait, SHORTFALL[1])[0]:
                failed.append(suspects[k])
    return np.unique(sites.marker[failed])


def _sensitivity(copies: np.ndarray) -> np.ndarray:
    """How far miscalls move each row's z-score: they draw its frequency towards a half."""
    return (1 - copies.mean(axis=1)) / np.sqrt(copies.var(axis=1) * copies.shape[1] + 1e-3)


def _surplus_of_miscalls(sites: Sites, trait: np.ndarray, step: int) -> float:
    """The factor that turns `_sensitivity` into the bias of a z-score, or 0 if the rare alleles show none."""
    rare = np.flatnonzero((sites.frequency > 0) & (sites.frequency <= RARE) & sites.reliable)
    if len(rare) < FEWEST_RARE:
        return 0.0
    burden, squares = np.zeros(len(trait)), 0.0
    for first in range(0, len(rare), step):
        copies = _copies(sites, rare[first : first + step])
        weights = _sensitivity(copies)
        burden, squares = burden + weights @ _unit(copies), squares + weights @ weights
    return float(burden @ trait / squares) if abs(burden @ trait) > SURPLUS * np.linalg.norm(burden) else 0.0


def _copies(sites: Sites, rows: slice | np.ndarray) -> np.ndarray:
    """float32 (rows, people). A haploid counts as a homozygote, and a missing call as the mean."""
    copies = copies_of(sites.calls[rows]).astype(np.float32)
    if sites.call_rate[rows].min(initial=1) < 1:
        np.copyto(copies, 2 * sites.frequency[rows, None], casting="same_kind", where=copies < 0)
    return copies


def _heterozygosity(copies: np.ndarray) -> np.ndarray:
    return 1 - np.abs(copies - 1).clip(max=1)


def _unit(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= np.sqrt(np.einsum("ki,ki->k", rows, rows) + 1e-3)[:, None]
    return rows


def _falls_short(
    copies: np.ndarray, predicted: np.ndarray, excess: np.ndarray, trait: np.ndarray, errors: float
) -> np.ndarray:
    """bool (rows,). `excess` is how much more heterozygosity follows the trait than the copies do.

    No usual mode of inheritance makes that large, so there the marker gets no benefit of the doubt.
    """
    mixed = excess > 0
    own, guess = (_unit(np.where(mixed[:, None], _heterozygosity(rows), rows)) for rows in (copies, predicted))
    z, correlation = own @ trait, np.einsum("ki,ki->k", own, guess).clip(0, 0.999)
    expected, found = correlation * np.abs(z), np.sign(z) * (guess @ trait)
    doubt = errors * ((excess < OVERDOMINANT) | (np.abs(z) < CLEAR))
    return (expected - found > doubt * np.sqrt(1 - correlation**2)) & (found < SUPPORT * expected)


def _regressed(sites: Sites, suspects: np.ndarray, copies: np.ndarray, common: np.ndarray, reach: int) -> np.ndarray:
    """Each suspect's fitted copies, from the `reach` sites of `common` on either side of its marker."""
    markers, steps = sites.marker[common], np.arange(reach)
    left, right = (np.searchsorted(markers, sites.marker[suspects], side)[:, None] for side in ("left", "right"))  # type: ignore[call-overload]
    places = np.hstack([left - 1 - steps, right + steps])
    present = (places >= 0) & (places < len(common))
    used, places = np.unique(places.clip(0, len(common) - 1), return_inverse=True)
    neighbours, rows = _unit(_copies(sites, common[used])), np.arange(len(suspects))[:, None]
    products = (neighbours @ neighbours.T)[places[:, :, None], places[:, None]] * present[:, :, None] * present[:, None]
    targets = (copies @ neighbours.T)[rows, places] * present
    weights = np.zeros((len(suspects), len(used)), np.float32)
    np.add.at(weights, (rows, places), np.linalg.solve(products + 0.02 * np.eye(2 * reach), targets[..., None])[..., 0])
    return weights @ neighbours + copies.mean(axis=1, keepdims=True)


def _from_haplotypes(sites: Sites, site: int, copies: np.ndarray) -> np.ndarray:
    """(people,): the copies that other people with the same haplotypes have, the longer matches counting more."""
    distance = np.abs(sites.marker - sites.marker[site])
    haplotypes = haplotypes_of(sites[np.flatnonzero((distance > 0) & (distance <= MARGIN))])
    predicted = np.full(len(copies), copies.mean())
    if haplotypes is None:
        return predicted
    gap, groups = int(np.searchsorted(haplotypes.pos, sites.pos[site])), []
    for width in WIDTHS:
        window = haplotypes.alleles[max(gap - width, 0) : gap + width].astype(np.uint64)
        groups.append(
            np.unique((np.uint64(1) << np.arange(len(window), dtype=np.uint64)) @ window, return_inverse=True)[1]
        )
    own = np.repeat(copies[haplotypes.people], 2).astype(np.float64)
    alleles, partner = own / 2, np.arange(len(own)) ^ 1
    for _ in range(3):
        chance = np.full(len(own), alleles.mean())
        for group in groups:
            shared = group == group[partner]  # a person's own two chromosomes are left out
            ones = np.bincount(group, alleles)[group] - alleles - shared * alleles[partner]
            chance = (ones + chance) / (np.bincount(group)[group] - shared)
        odds = chance * (1 - chance[partner]) + 1e-9
        alleles = np.where(own == 1, odds / (odds + odds[partner]), own / 2)
    predicted[haplotypes.people] = chance.reshape(-1, 2).sum(axis=1)
    return predicted
