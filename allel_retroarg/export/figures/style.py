"""The look of the figures, and the thinning that keeps them quick at any size."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import GridSpec
from matplotlib.ticker import MaxNLocator, ScalarFormatter
from matplotlib.transforms import ScaledTranslation

from allel_retroarg.engine.result import ScanResult

# From Okabe and Ito's palette for the colour-blind. Colours that must be told apart differ in lightness too.
BLUE, SKY, ORANGE, VERMILION = "#0072B2", "#56B4E9", "#E69F00", "#D55E00"
INK, GREY, PALE = "#1A1A1A", "#666666", "#B0B0B0"

LABEL, SMALL = 8, 7  # points
WIDTH = 7.09  # inches: the 180 mm of a journal's two columns
_LEFT, _RIGHT, _TOP, _BOTTOM, _GAP = 0.72, 0.18, 0.3, 0.45, 0.12  # inches
_COLUMNS = 1500  # of the thinning grid; each is a little over one dot at 300 dpi

MINUS_LOG_P = "−log₁₀ p"

Canvas = Axes | Figure | None


def panel_width(canvas: Canvas, right: float = _RIGHT) -> float:
    """The width in points that a full-width panel on `canvas` will have."""
    if isinstance(canvas, Axes):
        return 72 * canvas.bbox.width / canvas.figure.dpi
    return 72 * (WIDTH - _LEFT - right)


def inches_high(ax: Axes) -> float:
    """The height of the axes."""
    return ax.bbox.height / ax.figure.dpi


def stack(canvas: Canvas, heights: Sequence[float], width: float = WIDTH, right: float = _RIGHT) -> list[Axes]:
    """Panels one above another on a shared x axis.

    Given axes become the top panel, and the others share their room. A figure, or with None a new one of pyplot's, is
    sized so that `heights` are inches; its margins are fixed, as a layout engine would draw everything twice.
    """
    spacing: dict[str, Any] = {"height_ratios": heights, "hspace": _GAP / np.mean(heights)}
    if isinstance(canvas, Axes):
        top, figure = canvas, canvas.figure
        if len(heights) > 1:
            if (room := top.get_subplotspec()) is None:
                box = top.get_position()
                room = GridSpec(1, 1, left=box.x0, bottom=box.y0, right=box.x1, top=box.y1)[0]
            cells = room.subgridspec(len(heights), 1, **spacing)
            top.set_subplotspec(cells[0])
        rest = [cells[row] for row in range(1, len(heights))]
    else:
        if canvas is None:
            from matplotlib import pyplot  # only a figure that is to be shown needs it

            canvas = pyplot.figure(dpi=130, layout="none")
        figure, height = canvas, sum(heights) + _GAP * (len(heights) - 1) + _TOP + _BOTTOM
        figure.set_size_inches(width, height)
        edges = {"left": _LEFT / width, "right": 1 - right / width, "bottom": _BOTTOM / height}
        grid = figure.add_gridspec(len(heights), 1, top=1 - _TOP / height, **edges, **spacing)
        top, rest = figure.add_subplot(grid[0]), [grid[row] for row in range(1, len(heights))]
    panels = [top, *(figure.add_subplot(cell, sharex=top) for cell in rest)]
    for panel in panels:
        dress(panel)
        if panel is not panels[-1]:
            panel.xaxis.set_visible(False)
    return panels


def dress(ax: Axes, side: str = "left") -> None:
    """Thin axes on the bottom and one side."""
    for name, spine in ax.spines.items():
        spine.set(visible=name in (side, "bottom"), linewidth=0.6)
    ax.tick_params(labelsize=SMALL, width=0.6, length=2.5, pad=2)
    ax.yaxis.set_major_locator(MaxNLocator(min(8, 2 + int(3 * inches_high(ax))), steps=[1, 2, 5, 10]))
    ax.yaxis.get_offset_text().set_fontsize(SMALL)


def label_y(ax: Axes, text: str, **style: Any) -> None:
    """A y label at a fixed distance from the axis, so that those of stacked panels line up."""
    ax.set_ylabel(text, size=LABEL, **style)
    right = ax.yaxis.get_label_position() == "right"
    shift = ax.figure.dpi_scale_trans
    offset = ScaledTranslation(0.3 if right else -0.38, 0, shift)
    ax.yaxis.set_label_coords(float(right), 0.5, transform=ax.transAxes + offset)


def label_megabases(ax: Axes, chrom: str, start: int, end: int) -> None:
    """Make the x axis, whose data are in Mb, show `start` to `end`."""
    margin = 0.005 * (end - start)  # so that a point at either end is whole
    ax.set_xlim((start - margin) / 1e6, (end + margin) / 1e6)
    formatter = ScalarFormatter(useOffset=False)
    formatter.set_scientific(False)
    ax.xaxis.set_major_formatter(formatter)
    ax.xaxis.set_major_locator(MaxNLocator(max(2, int(panel_width(ax) / 55)), steps=[1, 2, 2.5, 5, 10]))
    name = chrom if not chrom.isdigit() and chrom != "X" else f"chromosome {chrom}"
    ax.set_xlabel(f"Position on {shorten(name, 50)} (Mb)", size=LABEL, parse_math=False)


def add_key(ax: Axes, handles: Sequence[Any] | None = None, inside: bool = False, columns: int = 0) -> int:
    """A legend above the axes, where it can hide no data, or along their top. Returns its rows."""
    if not (handles := handles or ax.get_legend_handles_labels()[0]):
        return 0
    swatch = 1.0 if inside else 1.8  # in font sizes; dashes need the longer one
    entry = SMALL * (swatch + 1.6 + 0.53 * np.mean([len(str(handle.get_label())) for handle in handles]))
    columns = columns or max(1, min(len(handles), int(1.05 * panel_width(ax) / entry)))
    ax.legend(
        handles=handles,
        loc="upper left" if inside else "lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        fontsize=SMALL,
        frameon=False,
        borderaxespad=0.3,
        borderpad=0,
        handlelength=swatch,
        handletextpad=0.5,
        columnspacing=1.2,
    )
    return math.ceil(len(handles) / columns)


def shorten(text: str, most: int) -> str:
    """Users' text on one line of at most `most` characters."""
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= most else text[: most - 1] + "…"


def draw_threshold(ax: Axes, level: float | None, label: str | None = None, dashes: str = "--") -> list[float]:
    """A horizontal line, if there is a level. Returns the levels drawn."""
    if level is None or not np.isfinite(level):
        return []
    ax.axhline(level, color=INK, linewidth=0.6, linestyle=dashes, label=label, zorder=2.5)
    return [level]


def lod_thresholds(ax: Axes, result: ScanResult) -> list[float]:
    """Lines at the LODs whose scan-wide p-values are 0.05 and 0.01, as far as the permutations reach."""
    lines = ((0.05, "--"), (0.01, ":"))
    return [y for p, dashes in lines for y in draw_threshold(ax, result.threshold(p), f"Scan-wide p = {p}", dashes)]


def fit_y(ax: Axes, values: np.ndarray, levels: Sequence[float] = (), headroom: float = 0.12) -> None:
    """Show all of `values` and `levels`, from 0 unless they are all far from it."""
    shown = np.concatenate([values[np.isfinite(values)], levels])
    low, high = (shown.min(), shown.max()) if len(shown) else (0.0, 1.0)
    if 0 < low <= high / 2 or 0 < low == high:
        low = 0.0
    span = max(high - low, 1e-6 * abs(high)) or 1.0
    ax.set_ylim(low - 0.03 * span, low + (1 + headroom) * span)


def thin_line(x: np.ndarray, y: np.ndarray, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points of a curve that can be seen: the lowest and highest in each narrow column.

    `x` increases. `run` numbers the unbroken stretches, which come back with a NaN between them.
    """
    if len(x) > 2 * _COLUMNS:
        column = ((x - x[0]) * (_COLUMNS / (x[-1] - x[0] or 1))).astype(np.int64) + run
        starts = np.flatnonzero(np.diff(column, prepend=-1))
        sizes = np.diff(starts, append=len(x))
        extremes = (np.flatnonzero(y == np.repeat(of.reduceat(y, starts), sizes)) for of in (np.minimum, np.maximum))
        keep = np.unique(np.concatenate([rows[np.diff(column[rows], prepend=-1) > 0] for rows in extremes]))
        x, y, run = x[keep], y[keep], run[keep]
    breaks = np.flatnonzero(np.diff(run)) + 1
    return np.insert(x, breaks, np.nan), np.insert(y, breaks, np.nan)


def draw_curve(ax: Axes, x: np.ndarray, y: np.ndarray, gap: float, **style: Any) -> None:
    """A line that breaks where `y` is not finite or `x` jumps by more than `gap`; a lone position gets a dot."""
    finite = np.isfinite(y)
    run = np.cumsum(~finite | (np.diff(x, prepend=x[:1]) > gap))
    x, y = thin_line(x[finite], y[finite], run[finite])
    ax.plot(x, y, solid_joinstyle="round", **style)
    beside = np.isnan(np.pad(y, 1, constant_values=np.nan))
    if (alone := beside[:-2] & beside[2:]).any():
        ax.plot(x[alone], y[alone], "o", markersize=3, markeredgewidth=0, color=style["color"], zorder=3)


def draw_points(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> None:
    """A scatter without the points that others would cover: one is kept in each cell of a grid finer than a dot."""
    finite = np.isfinite(y)
    x, y = x[finite], y[finite]
    if len(x) > _COLUMNS:
        across, up = (
            ((v - v.min()) * (cells / (np.ptp(v) or 1))).astype(np.int64) for v, cells in ((x, 500), (y, 120))
        )
        keep = pl.Series(across * 1000 + up).is_first_distinct().to_numpy() | (y == y.max())
        x, y = x[keep], y[keep]
    ax.plot(x, y, **{"linestyle": "none", "marker": "o", "markersize": 2.4, "markeredgewidth": 0, **style})


def minus_log_p(chi2: Any) -> np.ndarray:
    """−log10 of the p-value of a 1-df χ², finite however large it is."""
    chi2 = np.asarray(chi2, np.float64)
    root = np.sqrt(np.maximum(chi2, 0) / 2)
    return (root**2 - np.interp(root, _ROOTS, _LOG_SCALED_TAIL) + np.log(np.maximum(root / _ROOTS[-1], 1))) / np.log(10)


# ln erfc(z) + z² is smooth and tends to −ln z, so a table of it does for a picture and spares the import of SciPy.
_ROOTS = np.linspace(0, 5, 500) ** 2
_LOG_SCALED_TAIL = np.log([math.erfc(z) for z in _ROOTS]) + _ROOTS**2


def numbers(frame: pl.DataFrame, column: str) -> np.ndarray:
    """A column as float64, with NaN for null."""
    return frame[column].cast(pl.Float64).to_numpy()


def panel_grid(canvas: Canvas, heights: Sequence[float], columns: int = 1, gap: float = 0.6) -> np.ndarray:
    """Axes (rows, columns) that fill the room of one panel of `stack`, with `gap` inches between them."""
    (whole,) = stack(canvas, [sum(heights) + gap * (len(heights) - 1)])
    figure, room = whole.figure, whole.get_position()
    width = (panel_width(whole) / 72 - gap * (columns - 1)) / columns
    spacing = {"hspace": gap / np.mean(heights), "wspace": gap / width, "height_ratios": heights}
    cells = figure.add_gridspec(
        len(heights), columns, left=room.x0, right=room.x1, bottom=room.y0, top=room.y1, **spacing
    )
    whole.remove()
    panels = np.empty((len(heights), columns), Axes)
    for cell in np.ndindex(panels.shape):
        panels[cell] = panel = figure.add_subplot(cells[cell])
        dress(panel)
    return panels
