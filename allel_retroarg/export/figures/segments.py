"""The panel of carriers' shared segments."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.lines import Line2D

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.style import numbers
from allel_retroarg.export.figures.window import find_peak
from allel_retroarg.export.summary import called_carriers, has_cases, is_control

_MOST_ROWS = 200
_MOST_NAMED = 24
_KEY_HEIGHT = 0.2  # inches


def segment_rows(result: ScanResult, peak: int) -> pl.DataFrame:
    """The carriers in drawing order: cases first, each group by the left end of its segments."""
    rows = called_carriers(result, peak)
    if rows.is_empty():
        return rows
    return (
        rows.drop_nulls(["segment_start", "segment_end"])
        .with_columns(control=is_control(result))
        .sort("control", "segment_start", "segment_end", descending=[False, False, True], maintain_order=True)
    )


def segments_height(rows: pl.DataFrame) -> float:
    """In inches."""
    return _KEY_HEIGHT + (0.11 * rows.height + 0.1 if rows.height <= _MOST_NAMED else min(1.4 + rows.height / 150, 2.4))


def draw_segments(result: ScanResult, rows: pl.DataFrame, ax: Axes) -> None:
    """A bar a carrier, darker for two copies, with a line at the estimate and an arrowhead on each recombinant."""
    total, controls = rows.height, int(rows["control"].sum())
    if total > _MOST_ROWS:
        index = pl.int_range(pl.len())
        rows = rows.filter((index * _MOST_ROWS % total < _MOST_ROWS) | pl.col("recombinant").is_not_null())
    control, double = rows["control"].to_numpy(), numbers(rows, "copies") >= 1.5
    y = np.arange(rows.height) + control * max(0.5, 0.03 * rows.height) * (not control.all())
    left, right = numbers(rows, "segment_start") / 1e6, numbers(rows, "segment_end") / 1e6
    half = 0.3 if rows.height <= _MOST_NAMED else 0.36 if rows.height <= 100 else 0.5
    corners = np.array([(left, y - half), (right, y - half), (right, y + half), (left, y + half)]).transpose(2, 0, 1)
    colours = np.array([[style.VERMILION, "#6B2F00"], [style.SKY, style.BLUE]])[control * 1, double * 1]
    ax.add_collection(
        PolyCollection(list(corners), facecolors=colours, linewidths=0, snap=False, zorder=0.9), autolim=False
    )

    groups = [("Cases" if has_cases(result) else "Carriers", total - controls, style.VERMILION, "#6B2F00", ~control)]
    groups.append(("Controls", controls, style.SKY, style.BLUE, control))
    key = []
    for name, count, single, both, members in groups:
        if count:
            key.append(Line2D([], [], color=single, linewidth=3, label=f"{name} ({count:,})"))
        if (members & double).any():
            key.append(Line2D([], [], color=both, linewidth=3, label="two copies"))
    estimate = find_peak(result, rows["peak"][0])["pos"] / 1e6
    ax.plot([estimate, estimate], [-0.5, y[-1] + 0.5], color=style.INK, linewidth=0.4)
    sides = rows["recombinant"].cast(pl.String).fill_null("").to_numpy()
    for side, x, marker in (("left", left, ">"), ("right", right, "<")):
        bounds = (sides == side) | (sides == "both")
        arrow: dict[str, Any] = {"markersize": 4, "markeredgewidth": 0.4, "markeredgecolor": "white", "zorder": 3}
        (line,) = ax.plot(x[bounds], y[bounds], marker, color=style.INK, label="Recombinant", **arrow)
    if (sides != "").any():
        key.append(line)

    # The key sits inside the panel, in room kept clear above the bars.
    room, clear = style.inches_high(ax), _KEY_HEIGHT * style.add_key(ax, key, inside=True)
    span = y[-1] + 1.2 + 0.02 * rows.height
    ax.set_ylim(span - 0.5, -0.5 - span * clear / max(room - clear, clear))
    ax.spines["left"].set_visible(False)
    ax.tick_params(axis="y", length=0)
    if rows.height <= _MOST_NAMED and room / (rows.height + 2) > 0.085:
        names = [style.shorten(str(name), 10) for name in rows["sample"]]
        ax.set_yticks(y, names, size=style.SMALL - 1, parse_math=False)
    else:
        ax.set_yticks([])
        part = f"\n({rows.height} of {total:,} shown)" if rows.height < total else ""
        style.label_y(ax, f"Shared segments{part}")
