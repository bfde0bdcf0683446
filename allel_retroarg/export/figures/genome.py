"""Figures of a whole scan: every contig side by side, and the QQ plot."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.region import draw_trend_tests
from allel_retroarg.export.figures.style import Canvas, numbers
from allel_retroarg.export.summary import widest_step

_LETTER = 0.62 * style.SMALL  # points
_MOST_NUMBERED = 10
_QQ_TOP = 12.0  # higher points would flatten the diagonal, where inflation shows


def _lay_out(result: ScanResult) -> pl.DataFrame:
    """chrom, index, and the `left` and `right` of its stretch of the axis, on which a position is at `shift + pos`."""
    frames = [frame for frame in (result.table, result.single_marker) if frame.height]
    places = pl.concat(frame.select(pl.col("chrom").cast(pl.String), pl.col("pos").cast(pl.Int64)) for frame in frames)
    contigs = places.group_by("chrom", maintain_order=True).agg(first=pl.min("pos"), last=pl.max("pos"))
    span = pl.col("last") - pl.col("first") + 1
    space = span.sum() * min(0.006, 0.15 / contigs.height)
    return (
        contigs.with_row_index()
        .with_columns(right=(span + space).cum_sum())
        .with_columns(left=pl.col("right") - span - space, shift=pl.col("right") - space / 2 - pl.col("last"))
    )


def _along(frame: pl.DataFrame, contigs: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """`columns`, with each row's place `x` on the axis and whether its contig is an `odd` one, from left to right."""
    rows = frame.select(pl.col("chrom").cast(pl.String), "pos", *columns).join(contigs, "chrom", maintain_order="left")
    return rows.select(*columns, x=pl.col("shift") + pl.col("pos"), odd=pl.col("index") % 2 == 1).sort("x")


def _name_contigs(ax: Axes, contigs: pl.DataFrame, first: list[str]) -> None:
    """Name as many contigs as fit without touching, beginning with those in `first`."""
    end = contigs["right"][-1]
    point = end / style.panel_width(ax)
    rank = pl.col("chrom").replace_strict({name: k for k, name in enumerate(first)}, default=len(first)) if first else 0
    named: list[tuple[float, float, str]] = []
    for chrom, left, right in contigs.sort(rank, "index").select("chrom", "left", "right").iter_rows():
        name = style.shorten(chrom.removeprefix("chr") or chrom, 16)
        middle, half = (left + right) / 2, (len(name) * _LETTER + (2 if len(name) < 3 else 10)) * point / 2
        if middle + half < end + 12 * point and all(abs(middle - other) >= half + reach for other, reach, _ in named):
            named.append((middle, half, name))
    names = [name for _, _, name in sorted(named)]
    ax.set_xticks(sorted(middle for middle, _, _ in named), names, parse_math=False)
    ax.set_xlim(0, end)
    ax.set_xlabel("Chromosome" if max(map(len, names), default=0) < 4 else "Contig", size=style.LABEL)


def plot_genome(result: ScanResult, *, markers: bool = True, ax: Canvas = None) -> Axes:
    """Draw the LOD over every contig, with its thresholds and numbered peaks, and return its axes.

    With `markers`, the single-marker tests are in a panel below, within the room that `ax` had.
    """
    contigs = _lay_out(result)
    markers = markers and not result.single_marker.is_empty()
    axes = style.stack(ax, [1.6, 1.0][: 1 + markers])
    top = axes[0]

    rows = _along(result.table, contigs, "lod")
    x, lod, odd = numbers(rows, "x"), numbers(rows, "lod"), rows["odd"].to_numpy()
    for members, colour in ((~odd, style.BLUE), (odd, style.SKY)):
        style.draw_curve(top, x, np.where(members, lod, np.nan), widest_step(result.table), color=colour, linewidth=0.6)
    peaks = _along(result.peaks.head(_MOST_NUMBERED), contigs, "peak", "lod")
    top.plot(peaks["x"], peaks["lod"], "D", color=style.VERMILION, markersize=3, markeredgewidth=0, label="Peak")
    for number, height, place in peaks.select("peak", "lod", "x").iter_rows():
        above: dict[str, Any] = {"xytext": (0, 3), "textcoords": "offset points", "ha": "center"}
        top.annotate(str(number), (place, height), size=style.SMALL, weight="bold", **above)
    style.fit_y(top, np.append(lod, numbers(peaks, "lod")), style.lod_thresholds(top, result))
    style.label_y(top, "LOD")
    style.add_key(top)

    if markers:
        rows = _along(result.single_marker, contigs, "chi2")
        halves = ((rows.filter(odd=False), "#444444"), (rows.filter(odd=True), style.PALE))
        draw_trend_tests(axes[1], result, [(numbers(half, "x"), numbers(half, "chi2"), c) for half, c in halves])
    _name_contigs(axes[-1], contigs, result.peaks["chrom"].unique(maintain_order=True).to_list())
    return top


def plot_qq(result: ScanResult, *, ax: Canvas = None) -> Axes:
    """Draw observed against expected −log10 p, and return the axes.

    The scan's pointwise p-values stop at 1 / (permutations + 1), which is marked; the trend test's are asymptotic.
    Values above 12 are drawn there, as triangles.
    """
    inflation = result.settings.get("inflation") or {}
    before = (
        "chi2_unadjusted" in result.single_marker
        and (result.single_marker["chi2_unadjusted"] - result.single_marker["chi2"]).abs().sum()
        > 1e-3 * result.single_marker.height
    )
    unadjusted = numbers(result.single_marker, "chi2_unadjusted") if before else np.empty(0)
    series = {
        "unadjusted": ("Single marker before kinship", style.minus_log_p(unadjusted), style.ORANGE, "D"),
        "single_marker": ("Single marker", style.minus_log_p(numbers(result.single_marker, "chi2")), style.GREY, "s"),
        "scan": ("Scan", -np.log10(numbers(result.table, "p_pointwise")), style.BLUE, "o"),
    }
    if not any(np.isfinite(values).any() for _, values, _, _ in series.values()):
        raise InputError("The result has no p-values for a QQ plot. Scan again with permutations.")
    (panel,) = style.stack(ax, [2.4], width=3.8)
    reach, highest = 1.0, 1.0
    for key, (name, values, colour, marker) in series.items():
        if len(observed := np.sort(values[np.isfinite(values)])):
            expected = -np.log10((np.arange(len(observed), 0, -1) - 0.5) / len(observed))
            label = name if inflation.get(key) is None else f"{name}, λ = {inflation[key]:.2f}"
            above = observed > _QQ_TOP
            style.draw_points(panel, expected[~above], observed[~above], color=colour, marker=marker, label=label)
            style.draw_points(
                panel, expected[above], np.full(above.sum(), _QQ_TOP), color=colour, marker="^", markersize=4
            )
            reach, highest = max(reach, expected[-1]), max(highest, min(observed[-1], _QQ_TOP))
    panel.plot([0, 1.04 * reach], [0, 1.04 * reach], color=style.INK, linewidth=0.6)
    if len(result.maxima) and (floor := np.log10(len(result.maxima) + 1)) < max(reach, highest):
        style.draw_threshold(panel, floor, "Limit of the permutations", ":")
    panel.set_xlim(0, 1.04 * reach)
    panel.set_ylim(0, max(1.04 * reach, 1.46 * highest))  # the key goes above the points
    panel.set_xlabel(f"Expected {style.MINUS_LOG_P}", size=style.LABEL)
    style.label_y(panel, f"Observed {style.MINUS_LOG_P}")
    panel.legend(loc="upper left", fontsize=style.SMALL, frameon=False, markerscale=1.6, handletextpad=0.4)
    return panel
