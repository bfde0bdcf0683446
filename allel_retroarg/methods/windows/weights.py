"""Equation (7) for the published scores: each phenotype's probabilities of 0, 1 and 2 copies."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from allel_retroarg.methods.windows.window import Window
from allel_retroarg.model.penetrance import Model, NormalPenetrance
from allel_retroarg.null.protocol import Relabellings

# Without a model, lod and plod take that of the paper's figure 7, or a like effect on a trait that is not binary.
PAPER_FREQUENCY, PAPER_RISK, PAPER_PREVALENCE = 0.1, 2.0, 0.001
SHIFT_PER_COPY = 0.4  # in standard deviations
TILE_COLUMNS = 128
KEPT_LABELS = 2**21  # people times relabellings, up to which their weights are gathered only once


class Weights:
    """Equation (7) under a model, for the people of a set of relabellings."""

    def __init__(self, model: Model | None, null: Relabellings) -> None:
        self.null, self.binary = null, null.phenotype.kind == "binary"
        self._values = np.arange(2.0) if self.binary else null.phenotype.values
        model = model or Model(PAPER_FREQUENCY)
        p = model.disease_frequency
        if model.penetrance is None and self.binary:
            ratios = PAPER_RISK ** np.arange(3)
            model = replace(model, penetrance=PAPER_PREVALENCE * ratios / (model.genotype_probabilities @ ratios))
        elif model.penetrance is None and null.phenotype.kind != "psi":
            self._values = (null.scores - null.scores.mean()) / null.scores.std()
            model = replace(model, penetrance=NormalPenetrance(tuple(SHIFT_PER_COPY * (np.arange(3) - 2 * p))))
        self._model = model
        self._tiles: dict[int, np.ndarray] = {}

    @cached_property
    def _diploid(self) -> np.ndarray:
        return self._model.copies_given(self._values)

    def table(self, window: Window) -> np.ndarray:
        """(ploidy, phenotypes, 3): diploids, then haploids if there are any; by status, or else by person."""
        if window.haploid.any():
            return np.stack([self._diploid, self._model.copies_given(self._values, haploid=True)])
        return self._diploid[None]

    def by_status(self, window: Window) -> np.ndarray:
        """(groups, 2, 3): the weights of a control and of a case in each group."""
        return self.table(window)[window.haploid.astype(np.intp)]

    def relabelled(self, window: Window, tiles: slice = slice(None)) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield runs of relabellings and their weights (people, 3, columns), for a trait that is not binary."""
        table, donors = self.table(window), self.null.donors
        offset = (window.haploid[window.group] * table.shape[1])[:, None]
        by_copies = np.ascontiguousarray(table.reshape(-1, 3).T)
        kept = self._tiles if len(table) == 1 and donors.size <= KEPT_LABELS else None
        for start in range(0, donors.shape[1], TILE_COLUMNS)[tiles]:
            columns = slice(start, start + TILE_COLUMNS)
            tile = None if kept is None else kept.get(start)
            if tile is None:
                rows = donors[:, columns] + offset
                tile = np.stack([weight.take(rows) for weight in by_copies], axis=1)
                if kept is not None:
                    kept[start] = tile
            yield columns, tile
