"""ROC and power curves, and the paper's figure 6."""

from collections.abc import Sequence
from typing import Any

import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.style import (
    BLUE,
    GREY,
    INK,
    LABEL,
    ORANGE,
    PALE,
    SKY,
    SMALL,
    VERMILION,
    Canvas,
    panel_grid,
)
from allel_retroarg.simulation.planning import Power
from allel_retroarg.simulation.study import Simulation

_METHODS: dict[str, dict[str, Any]] = {
    "golden": {"label": "Golden standard", "color": ORANGE, "linestyle": (0, (6, 1.5))},
    "founder": {"label": "Founder scan", "color": BLUE, "linestyle": "-"},
    "clod": {"label": "Conditional LOD", "color": SKY, "linestyle": (0, (4, 1, 1, 1, 1, 1))},
    "lod": {"label": "LOD", "color": INK, "linestyle": (0, (2.5, 1))},
    "plod": {"label": "PLOD", "color": VERMILION, "linestyle": "-."},
    "single_marker": {"label": "Single marker", "color": GREY, "linestyle": ":"},
}
_PLAIN = FuncFormatter(lambda value, _: f"{value:,.10g}")
_LEVELS = {0.05: ":", 0.01: "-.", 0.001: "--", 0.0001: "-"}


def _draw_curves(ax: Axes, table: pl.DataFrame, across: str, steps: bool) -> None:
    for (method,), rows in table.group_by("method", maintain_order=True):
        look = _METHODS[str(method)]
        x, power, low, high = (style.numbers(rows, name) for name in (across, "power", "power_low", "power_high"))
        if len(rows) == 1:
            ax.errorbar(x, power, [power - low, high - power], color=look["color"], linewidth=0.6, capsize=2)
        ax.fill_between(x, low, high, step="post" if steps else None, color=look["color"], alpha=0.13, linewidth=0)
        shape: dict[str, Any] = {"drawstyle": "steps-post"} if steps else {"marker": "o", "markersize": 2.5}
        ax.plot(x, power, linewidth=1.2, **look, **shape)
    ax.set_ylim(0, 1.02)


def _key_across(ax: Axes) -> None:
    """One legend for a row of panels, from above the first."""
    if handles := ax.get_legend_handles_labels()[0]:
        corner: dict[str, Any] = {"bbox_to_anchor": (0, 1.02), "borderaxespad": 0.2, "borderpad": 0, "frameon": False}
        ax.legend(loc="lower left", ncols=len(handles), fontsize=SMALL, handletextpad=0.4, columnspacing=1, **corner)


def plot_roc(result: Power, *, people: int | None = None, log: bool = True, ax: Canvas = None) -> Axes:
    """Draw power against the significance level, with 95% bands, for studies of `people`.

    The default is the size, among those tried with the most methods, whose power is nearest one half.
    """
    sizes = result.studies["people"].unique().sort().to_list()
    if people is None:
        by_size = result.table.group_by("people").agg(pl.col("method").n_unique(), (pl.col("power") - 0.5).abs().mean())
        people = int(by_size.sort("method", "power", "people", descending=[True, False, False])["people"][0])
    if people not in sizes:
        raise InputError(f"people is {people}, but the sizes that were simulated are {sizes}.")
    (ax,) = style.stack(ax, [2.6], style.WIDTH * 0.7)
    curves = result.roc().filter(people=people).filter(pl.col("cases").eq_missing(pl.col("cases").max()))
    _draw_curves(ax, curves, "alpha", steps=True)
    levels = curves["alpha"].unique().sort().to_numpy()
    ax.plot(levels, levels, color=PALE, linewidth=0.7, label="Chance", zorder=1)
    ax.set(xscale="log" if log else "linear", xlim=(levels[0] if log else 0, 1))
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set_xlabel(f"Region-wide significance level ({people:,} people)", size=LABEL)
    style.label_y(ax, "Power")
    style.add_key(ax)
    return ax


def plot_power(result: Power, *, ax: Canvas = None) -> Axes:
    """Draw power at the study's own level against the number of people, with 95% bands."""
    (ax,) = style.stack(ax, [2.6], style.WIDTH * 0.7)
    _draw_curves(ax, result.table, "people", steps=False)
    if ax.dataLim.x1 > 8 * ax.dataLim.x0:
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_formatter(_PLAIN)
    ax.set_xlabel("People", size=LABEL)
    style.label_y(ax, f"Power at α = {result.alpha:g}")
    style.add_key(ax)
    return ax


def plot_power_study(result: Power, *, ax: Canvas = None) -> Axes:
    """Draw the ROC curves on a log scale, beside the power by size; or with one size, beside them on a plain scale."""
    left, right = panel_grid(ax, [2.6], 2)[0]
    plot_roc(result, ax=left)
    if result.studies["people"].n_unique() > 1:
        plot_power(result, ax=right)
    else:
        plot_roc(result, log=False, ax=right)
    for panel in (left, right):
        panel.get_legend().remove()
    _key_across(left)
    return left


def plot_score_curves(curves: Sequence[tuple[Simulation, dict[str, ScanResult]]], *, ax: Canvas = None) -> Axes:
    """Draw the paper's figure 6: a column a study and a row a method, with the critical values of the highest score."""
    panels = panel_grid(ax, [1.6] * len(curves[0][1]), len(curves), gap=0.5)
    for column, (study, scans) in zip(panels.T, curves, strict=True):
        first, length = study.pos[0], study.pos[-1] - study.pos[0]
        for panel, result in zip(column, scans.values(), strict=True):
            for marker in study.pos:
                panel.axvline((marker - first) / length, color=PALE, linewidth=0.5, linestyle=":")
            if study.locus is not None:
                panel.axvline((study.locus - first) / length, color=VERMILION, linewidth=0.8, label="Locus")
            lod = style.numbers(result.table, "lod")
            panel.plot((style.numbers(result.table, "pos") - first) / length, lod, ".-", color=BLUE, lw=1, ms=3)
            for alpha, dashes in _LEVELS.items():
                style.draw_threshold(panel, result.threshold(alpha), f"α = {alpha:g}", dashes)
            panel.margins(x=0.02, y=0.08)
            place = {"transform": panel.transAxes, "size": SMALL, "bbox": {"color": "white", "pad": 1}}
            panel.text(0.06, 0.05, f"p = {result.p_value:.2g}", **place)
            panel.set_xlabel("Position in the region", size=LABEL)
    for panel, method in zip(panels[:, 0], curves[0][1], strict=True):
        style.label_y(panel, _METHODS[method]["label"])
    _key_across(panels[0, 0])
    return panels[0, 0]
