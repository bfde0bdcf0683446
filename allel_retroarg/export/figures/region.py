"""The figure of one region: LOD, single markers, recombination rate, genes and carriers, on one axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.genes import draw_genes, place_genes
from allel_retroarg.export.figures.segments import draw_segments, segment_rows, segments_height
from allel_retroarg.export.figures.style import Canvas, numbers
from allel_retroarg.export.figures.window import RegionLike, Window, choose_window, find_peak
from allel_retroarg.export.summary import widest_step

_RATE_BINS = 300
_GENE_ROOM = 1.4  # inches
_RIGHT_MARGIN = 0.62  # inches, for the axis of the recombination rate


def plot_region(
    result: ScanResult,
    region: RegionLike = None,
    *,
    peak: int | None = None,
    genes: pl.DataFrame | None = None,
    markers: bool = True,
    carriers: bool = False,
    ax: Canvas = None,
) -> Axes:
    """Draw the LOD with its thresholds and the peaks' intervals, and return its axes.

    `region` is "CHR", "CHR:A-B" or (chrom, start, end); without one the figure is centred on `peak`, by default the
    highest. Panels below show the single-marker tests with the recombination rate (`markers`), `genes` from
    `read_genes`, and the shared segments of the peak's `carriers`. They share the room that `ax` had.
    """
    window = choose_window(result, region, peak)
    peaks = _peaks_in(result, window, peak)
    panels: list[tuple[float, Callable[[Axes], None]]] = [(1.6, partial(draw_lod, result, window, peaks))]
    if markers and result.single_marker.height:
        panels.append((1.0, partial(_draw_markers, result, window)))
    if genes is not None:
        # Names cannot be squeezed as curves can, so given axes get the rows of genes that their share holds.
        room = style.inches_high(ax) / (len(panels) + carriers + 1.5) if isinstance(ax, Axes) else _GENE_ROOM
        placed = place_genes(genes, window, peaks, style.panel_width(ax, _RIGHT_MARGIN), room)
        share = placed.height * (_GENE_ROOM / room)
        panels.append((share, partial(draw_genes, placed)))
    if carriers and peaks.height and (rows := segment_rows(result, peak or peaks["peak"][0])).height:
        panels.append((segments_height(rows), partial(draw_segments, result, rows)))

    axes = style.stack(ax, [height for height, _ in panels], right=_RIGHT_MARGIN)
    style.label_megabases(axes[-1], *window)
    for panel, (_, draw) in zip(axes, panels, strict=True):
        shade_intervals(panel, peaks)
        draw(panel)
    style.add_key(axes[0])
    return axes[0]


def plot_carriers(result: ScanResult, peak: int = 1, *, region: RegionLike = None, ax: Canvas = None) -> Axes:
    """Draw the segment that each carrier shares with the peak's founder haplotype, stacked, and return the axes."""
    window = choose_window(result, region, peak)
    peaks = _peaks_in(result, window, peak).filter(peak=peak)
    rows = segment_rows(result, peak)
    if rows.is_empty():
        cause = "only the founder scan finds them" if result.carriers.is_empty() else "no sample is likely to carry it"
        raise InputError(f"peak {peak}: has no carriers to draw, as {cause}. Draw the region instead.")
    (panel,) = style.stack(ax, [max(segments_height(rows), 1.6)])
    style.label_megabases(panel, *window)
    shade_intervals(panel, peaks)
    draw_segments(result, rows, panel)
    return panel


def _peaks_in(result: ScanResult, window: Window, peak: int | None) -> pl.DataFrame:
    """The peaks whose intervals reach into the window, and the one asked for."""
    if peak is not None and (chrom := find_peak(result, peak)["chrom"]) != window.chrom:
        raise InputError(f"peak {peak}: is on {chrom}, not {window.chrom}. Give a region on its contig, or none.")
    return result.peaks.with_columns(pl.coalesce(end, "pos") for end in ("ci_start", "ci_end")).filter(
        pl.col("chrom") == window.chrom,
        (pl.col("ci_start") <= window.end) & (pl.col("ci_end") >= window.start) | (pl.col("peak") == (peak or 0)),
    )


def shade_intervals(ax: Axes, peaks: pl.DataFrame) -> None:
    if peaks.height:
        start, end = numbers(peaks, "ci_start") / 1e6, numbers(peaks, "ci_end") / 1e6
        corners = [[(a, 0), (b, 0), (b, 1), (a, 1)] for a, b in zip(start, end, strict=True)]
        bands = PolyCollection(corners, color=style.ORANGE, alpha=0.2, linewidth=0, zorder=0, label="95% interval")
        bands.set_transform(ax.get_xaxis_transform())
        ax.add_collection(bands, autolim=False)


def draw_lod(result: ScanResult, window: Window, peaks: pl.DataFrame, ax: Axes) -> None:
    rows, gap = window.rows(result.table, beyond=1), widest_step(result.table) / 1e6
    x, lod = numbers(rows, "pos") / 1e6, numbers(rows, "lod")
    shown = [lod]
    if "null_mean" in rows and (mean := numbers(rows, "null_mean")).size and np.isfinite(mean).any():
        style.draw_curve(ax, x, mean, gap, color=style.PALE, linewidth=1.8, label="Permutation mean", zorder=2.6)
        shown.append(mean)
    style.draw_curve(ax, x, lod, gap, color=style.BLUE, linewidth=1.1 if len(x) < 1500 else 0.6, zorder=2.7)
    if peaks.height:
        line: dict[str, Any] = {
            "color": style.ORANGE,
            "linewidth": 0.8,
            "zorder": 0.5,
            "transform": ax.get_xaxis_transform(),
        }
        ax.vlines(numbers(peaks, "pos") / 1e6, 0, 1, label="Estimate", **line)
    style.fit_y(ax, np.concatenate(shown), style.lod_thresholds(ax, result))
    style.label_y(ax, "LOD")
    if peaks.height > 1:
        for number, pos in peaks.select("peak", "pos").head(10).iter_rows():
            place: dict[str, Any] = {
                "xycoords": ax.get_xaxis_transform(),
                "xytext": (2, -1),
                "textcoords": "offset points",
            }
            ax.annotate(str(number), (pos / 1e6, 1), size=style.SMALL, weight="bold", va="top", **place)


def draw_trend_tests(ax: Axes, result: ScanResult, groups: list[tuple[np.ndarray, np.ndarray, str]]) -> None:
    """The single-marker tests, given as (x, χ², colour) for each group, with their own scan-wide threshold."""
    heights = [style.minus_log_p(chi2) for _, chi2, _ in groups]
    for (x, _, colour), y in zip(groups, heights, strict=True):
        style.draw_points(ax, x, y, color=colour, markersize=2.4 if len(x) < 1000 else 1.7)
    chi2 = result.threshold(0.05, single_marker=True)
    levels = style.draw_threshold(ax, None if chi2 is None else float(style.minus_log_p(chi2)))
    style.fit_y(ax, np.concatenate([[0.0], *heights]), levels)
    style.label_y(ax, f"Single marker\n{style.MINUS_LOG_P}")


def _draw_markers(result: ScanResult, window: Window, ax: Axes) -> None:
    rows = window.rows(result.single_marker)
    draw_trend_tests(ax, result, [(numbers(rows, "pos") / 1e6, numbers(rows, "chi2"), "#444444")])
    edges, rate = recombination_rate(result, window)
    # A flat rate was assumed for want of a map, and drawing it would pass it off as measured.
    if len(rate) and np.ptp(rate) > 1e-3 * rate.max():
        twin = ax.twinx()
        style.dress(twin, "right")
        twin.plot(edges / 1e6, np.append(rate, rate[-1]), drawstyle="steps-post", color=style.SKY, linewidth=0.8)
        twin.set_ylim(-0.03 * rate.max(), 1.12 * rate.max())
        style.label_y(twin, "Recombination\n(cM/Mb)", color=style.BLUE)
        twin.tick_params(labelcolor=style.BLUE)
        twin.set_zorder(ax.get_zorder() - 1)
        ax.patch.set_visible(False)


def recombination_rate(result: ScanResult, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The edges of equal bins in bp and the cM/Mb within each, from the cM of the positions and markers."""
    frames = [window.rows(frame, beyond=1) for frame in (result.table, result.single_marker) if frame.height]
    pos, cm = (np.concatenate([numbers(frame, column) for frame in frames]) for column in ("pos", "cm"))
    pos, first = np.unique(pos[known := np.isfinite(cm)], return_index=True)
    if len(pos) < 2 or (start := max(window.start, pos[0])) >= (end := min(window.end, pos[-1])):
        return np.empty(0), np.empty(0)
    edges = np.linspace(start, end, _RATE_BINS + 1)
    return edges, np.diff(np.interp(edges, pos, cm[known][first])) / np.diff(edges) * 1e6
