"""The figure of a peak's candidate variants, above the LOD and the genes."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.genes import draw_genes, place_genes
from allel_retroarg.export.figures.region import draw_lod, shade_intervals
from allel_retroarg.export.figures.style import Canvas, numbers
from allel_retroarg.export.figures.window import Window, find_peak

_MOST_NAMED = 8
_GENE_ROOM = 1.2  # inches
_FLOOR = 1e-6  # smaller probabilities are drawn here


def plot_candidates(
    result: ScanResult, candidates: pl.DataFrame, *, peak: int = 1, genes: pl.DataFrame | None = None, ax: Canvas = None
) -> Axes:
    """Draw each variant's probability of being the peak's mutation, with the credible set marked and the best named."""
    found, peaks, credible = (
        find_peak(result, peak),
        result.peaks.filter(peak=peak),
        candidates.filter("in_credible_set"),
    )
    ends = np.r_[found["ci_start"], found["ci_end"], credible["pos"].to_numpy()]
    flank = max(np.ptp(ends) // 4, 25_000)
    window = Window(found["chrom"], int(max(ends.min() - flank, 1)), int(ends.max() + flank))
    placed = None if genes is None else place_genes(genes, window, peaks, style.panel_width(ax), _GENE_ROOM)
    axes = style.stack(ax, [2.0, 0.9, *([placed.height] if placed else [])])
    style.label_megabases(axes[-1], *window)
    for panel in axes:
        shade_intervals(panel, peaks)
    _draw_variants(window.rows(candidates), credible.head(_MOST_NAMED), window, axes[0])
    draw_lod(result, window, peaks, axes[1])
    if placed:
        draw_genes(placed, axes[2])
    style.add_key(axes[0])
    return axes[0]


def _draw_variants(rows: pl.DataFrame, named: pl.DataFrame, window: Window, ax: Axes) -> None:
    def place(part: pl.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return numbers(part, "pos") / 1e6, np.log10(numbers(part, "probability").clip(min=_FLOOR))

    style.draw_points(ax, *place(rows.filter(~pl.col("in_credible_set"))), color=style.PALE, markersize=2.4)
    harmful = pl.col("impact").is_in(["HIGH", "MODERATE"]).fill_null(False)
    look: dict[str, Any] = {"markersize": 5, "markeredgecolor": "white", "markeredgewidth": 0.4, "zorder": 3}
    for part, marker, colour, label in (
        (rows.filter("in_credible_set", ~harmful), "o", style.VERMILION, "95% credible set"),
        (rows.filter("in_credible_set", harmful), "D", style.INK, "In the set, and of high or moderate impact"),
    ):
        if part.height:
            ax.plot(*place(part), marker, color=colour, label=label, **look)
    # The names stand in a row above the points, evenly and in their order, so that no two of them or their lines cross.
    named = named.sort("pos")
    for k, (x, y, row) in enumerate(zip(*place(named), named.iter_rows(named=True), strict=True)):
        text = style.shorten(row["id"] or f"{row['pos']:,}", 13) + f"\n{row['probability']:.2f}"
        line = {"arrowstyle": "-", "color": style.GREY, "linewidth": 0.4, "shrinkA": 0, "relpos": (0.5, 0)}
        spot: dict[str, Any] = {"xytext": ((k + 0.5) / len(named), 0.98), "textcoords": "axes fraction", "va": "top"}
        ax.annotate(text, (x, y), ha="center", size=style.SMALL - 1, arrowprops=line, parse_math=False, **spot)
    ax.set_ylim(np.log10(_FLOOR) - 0.3, 1.5)
    ax.set_yticks([-6, -4, -2, -1, 0], ["≤ 10⁻⁶", "10⁻⁴", "0.01", "0.1", "1"])
    style.label_y(ax, "Probability of\nbeing the mutation")
