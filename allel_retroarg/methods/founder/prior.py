"""What the founder scan averages over, and how a Model narrows it."""

from dataclasses import dataclass, replace

import numpy as np

from allel_retroarg.model.penetrance import MODES, Model
from allel_retroarg.null.protocol import Relabellings


@dataclass(frozen=True)
class Prior:
    """Weights that depend on the phenotype only through what every relabelling shares.

    A set's share of the sample's chromosomes is about `frequency`, within a factor exp(`spread`), with heavy tails.
    The effects tried are 1, 2 and 4 times `unit` standard errors, but at most that many times `steepest` (a log odds
    ratio, for a binary trait). `lowering` is the weight of sets that lower the trait, and `typed` that of the markers.
    `several` is the weight of several founders at one place, and `generations` a mutation's age, if a model gives it.
    """

    frequency: float
    smallest: int
    spread: float = 1.2
    modes: tuple[float, ...] = (0.8, 0.1, 0.1)
    effects: tuple[float, ...] = (0.15, 0.77, 0.08)
    unit: float = 2.4
    steepest: float = 1.5
    lowering: float = 0.05
    typed: float = 0.27
    several: float = 0.12
    typed_lowering: float = 0.2
    generations: float | None = None

    def largest(self, chromosomes: int) -> int:
        """The most chromosomes in a set."""
        return int(chromosomes * min(max(0.65, 1.5 * self.frequency), 0.9))

    def of_several(self) -> "Prior":
        """The same for each of several founders, which are rarer and weaker than one that can be found alone."""
        modes = (1.0, 0.0, 0.0) if self.modes[0] else self.modes
        lowering = self.lowering if self.lowering >= 0.5 else 0.0
        return replace(
            self, frequency=self.frequency / 3, spread=0.7, modes=modes, effects=(1, 0, 0), unit=3.3, lowering=lowering
        )

    def of_size(self, sizes: np.ndarray, chromosomes: int) -> np.ndarray:
        """The weight of one set of each size. Smaller sets are more numerous, which the square root offsets."""
        x = np.log(sizes / (self.frequency * chromosomes)) / self.spread
        return np.sqrt(sizes) / ((1 + x * x) * np.sqrt(1 + x * x))


def prior_for(null: Relabellings, model: Model | None) -> Prior:
    """Centre the prior on the rarest haplotypes that a sample of this size can detect, or on the model."""
    chromosomes = 2 * len(null.scores)
    # The rarer the highest trait value, the more each carrier who has it tells, and the fewer are needed.
    extreme = float(np.clip(np.mean(null.scores == null.scores.max()), 0.2, 0.5))
    needed = np.sqrt(chromosomes) * np.log(0.5) / np.log(extreme)
    prior = Prior(frequency=min(1.75 * needed / chromosomes, 0.25), smallest=max(round(needed / 4), 2))
    phenotype = null.phenotype
    if phenotype.kind in ("quantitative", "ordinal"):
        prior = replace(prior, lowering=0.5, typed_lowering=0.5)
    if model is not None and model.mode is not None:
        prior = replace(prior, modes=tuple(float(mode == model.mode) for mode in MODES))
    if model is None or model.disease_frequency is None:
        return prior
    frequency = model.disease_frequency
    if model.penetrance is not None or phenotype.kind == "psi":
        frequency = float(model.copies_given(phenotype.values).mean(axis=0) @ [0, 0.5, 1])
        prior = _with_penetrance(prior, model.likelihood(phenotype.values), null.scores)
    smallest = int(np.clip(frequency * chromosomes / 3, 2, prior.smallest))
    age = None if model.generations == Model.generations else model.generations  # the default says nothing
    return replace(prior, frequency=frequency, spread=0.5, smallest=smallest, generations=age)


def _with_penetrance(prior: Prior, likelihood: np.ndarray, scores: np.ndarray) -> Prior:
    """Keep the mode, direction and size of effect that come closest to the model's."""
    logs = np.log(np.maximum(likelihood, 1e-9 * likelihood.max(axis=1, keepdims=True)))
    labels = (scores - scores.mean()) / label_scale(scores)
    one, two = labels @ (logs[:, 1:] - logs[:, :1]) / max(labels @ labels, 1e-12)
    if abs(two) < 1e-6:
        return prior
    mode = int(np.abs(one / two - np.array([0.5, 1, 0])).argmin())
    effect = abs(two) / (2 if MODES[mode] == "additive" else 1)
    modes = tuple(float(k == mode) for k in range(3))
    # The carriers of a haplotype include some who lack the mutation, so half the model's effect is as likely as all.
    steepest, lowering = min(effect / 2, prior.steepest), float(two < 0)
    return replace(prior, modes=modes, effects=(0.45, 0.5, 0.05), unit=3.5, steepest=steepest, lowering=lowering)


def label_scale(scores: np.ndarray) -> float:
    """The difference in scores that counts as that between a case and a control."""
    return 1.0 if scores.max() <= 1 else max(2 * float(scores.std()), 1.0)
