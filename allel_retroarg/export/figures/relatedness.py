"""The leading components of ancestry and the closest relatives, by status."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.style import Canvas, numbers
from allel_retroarg.export.summary import has_cases

_MOST_POINTS = 4000  # of each group
_DEGREES = {"None": 0.0, "2nd": 0.25, "1st": 0.5, "Duplicate": 1.0}


def has_relatedness(result: ScanResult) -> bool:
    """Whether the scan estimated anything that `plot_relatedness` draws."""
    return "pc2" in result.samples or _searched(result.samples)


def _searched(samples: pl.DataFrame) -> bool:
    return "closest_relative" in samples and samples["closest_relative"].count() > 0


def _groups(result: ScanResult) -> list[tuple[str, str, pl.DataFrame]]:
    """(name, colour, rows): controls and cases, or the two halves of another trait."""
    samples, trait = result.samples, pl.col("phenotype")
    if not samples["phenotype"].count():
        return [("Samples", style.SKY, samples)]
    middle = samples.select(trait.median()).item()
    high = trait > middle if middle < samples["phenotype"].max() else trait == middle
    names = ("Controls", "Cases") if has_cases(result) else ("Lower trait", "Higher trait")
    return [(names[0], style.SKY, samples.filter(~high)), (names[1], style.VERMILION, samples.filter(high))]


def plot_relatedness(result: ScanResult, *, ax: Canvas = None) -> Axes:
    """Draw the first four principal components, and each group's closest relatives. Returns the first axes."""
    if not has_relatedness(result):
        raise InputError("The scan has no estimate of relatedness to draw. It needs genotypes over much of a genome.")
    pairs = [(k, k + 1) for k in (1, 3) if f"pc{k + 1}" in result.samples]
    panels, groups = style.panel_grid(ax, [1.65], len(pairs) + _searched(result.samples))[0], _groups(result)
    size = float(np.clip(70 / np.sqrt(result.samples.height), 1.5, 4))
    for panel, (across, up) in zip(panels, pairs, strict=False):
        for _, colour, rows in sorted(groups, key=lambda group: -group[2].height):
            rows = rows.gather_every(1 + rows.height // _MOST_POINTS)
            x, y = numbers(rows, f"pc{across}"), numbers(rows, f"pc{up}")
            panel.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=0.75)
        panel.set_xlabel(f"Component {across}", size=style.LABEL)
        style.label_y(panel, f"Component {up}")
    if len(panels) > len(pairs):
        _draw_relatives(panels[-1], groups)
    keys = [
        panels[0].plot([], "o", color=colour, markersize=4, label=f"{name} ({rows.height:,})")[0]
        for name, colour, rows in groups
    ]
    style.add_key(panels[0], keys, columns=len(keys))
    return panels[0]


def _draw_relatives(ax: Axes, groups: list[tuple[str, str, pl.DataFrame]]) -> None:
    width = 0.8 / len(groups)
    for k, (_, colour, rows) in enumerate(groups):
        degree = np.digitize(numbers(rows, "closest_relative"), np.array([*_DEGREES.values()][1:]) / np.sqrt(2))
        shares = 100 * np.bincount(degree, minlength=len(_DEGREES)) / max(rows.height, 1)
        ax.bar(np.arange(len(_DEGREES)) + (k + 0.5) * width - 0.4, shares, width, color=colour)
    ax.set_xticks(range(len(_DEGREES)), list(_DEGREES))
    ax.set_xlabel("Degree of the closest relative", size=style.LABEL)
    style.label_y(ax, "% of the group")
