"""The panel of genes under a region."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.window import Window

logger = logging.getLogger(__name__)

_ROW = 0.2  # inches
_MOST_TRIED = 400
_FONT = 6  # points
_LETTER, _SPACE = 0.72 * _FONT, 5  # points: a capital's usual width, and the space between neighbours


@dataclass(frozen=True)
class Placed:
    """Genes with the `row`, `label` and `middle` (of the label, in bp) that keep them apart."""

    genes: list[dict[str, Any]]
    hidden: int
    note: str

    @property
    def rows(self) -> int:
        return max((gene["row"] for gene in self.genes), default=0) + 1

    @property
    def height(self) -> float:
        """In inches."""
        return _ROW * (self.rows + 0.6 * bool(self.hidden)) + 0.08


def place_genes(genes: pl.DataFrame, window: Window, peaks: pl.DataFrame, width: float, room: float) -> Placed:
    """Pack genes into rows `width` points across and `room` inches high; those in an interval come first."""
    if (inside := window.genes(genes)) is None:
        logger.warning("The gene file has no contig %s, so no genes are drawn on it.", window.chrom)
        return Placed([], 0, f"The gene file has no contig {style.shorten(window.chrom, 40)}")
    start, end = pl.col("start"), pl.col("end")
    in_interval = [(start <= last) & (end >= first) for first, last in peaks.select("ci_start", "ci_end").iter_rows()]
    coding = pl.col("coding") if "coding" in inside else pl.lit(True)
    ranked = inside.with_columns(candidate=pl.any_horizontal(False, *in_interval), coding=coding).sort(
        "candidate", "coding", end - start, descending=True, maintain_order=True
    )

    point = (window.end - window.start) / width  # in bp
    taken: list[list[tuple[float, float]]] = [[] for _ in range(max(1, int(room / _ROW - 0.5)))]
    placed = []
    for gene in ranked.head(_MOST_TRIED).iter_rows(named=True):
        label = {"+": "{}→", "-": "←{}"}.get(gene.get("strand") or "", "{}").format(
            style.shorten(str(gene["name"]), 20)
        )
        left, right = max(gene["start"], window.start), min(gene["end"], window.end)
        half = len(label) * _LETTER * point / 2
        middle = min(max((left + right) / 2, window.start + half), window.end - half)
        left, right = min(left, middle - half), max(right, middle + half) + _SPACE * point
        for row, spans in enumerate(taken):
            if all(right <= first or left >= last for first, last in spans):
                spans.append((left, right))
                placed.append(gene | {"row": row, "label": label, "middle": middle})
                break
    return Placed(placed, inside.height - len(placed), "" if placed else "No genes in this region")


def draw_genes(placed: Placed, ax: Axes) -> None:
    """A line a gene, thick over its exons, under its name. Genes that code for no protein are grey."""
    lines, widths, colours = [], [], []
    least = np.ptp(ax.get_xlim()) / style.panel_width(ax) * 0.4  # an exon narrower than this would vanish
    for gene in placed.genes:
        colour, y = style.INK if gene["coding"] else style.GREY, gene["row"] + 0.8
        whole = (gene["start"], gene["end"])
        exons = list(zip(gene.get("exon_starts") or (), gene.get("exon_ends") or (), strict=True)) or [whole]
        for (start, end), width in [(whole, 0.6), *((exon, 3.6) for exon in exons)]:
            lines.append([(start / 1e6, y), (max(end / 1e6, start / 1e6 + least), y)])
            widths.append(width)
            colours.append(colour)
        font: dict[str, Any] = {"size": _FONT, "style": "italic", "color": colour, "parse_math": False}
        ax.text(gene["middle"] / 1e6, y - 0.24, gene["label"], ha="center", va="baseline", **font)
    ax.add_collection(LineCollection(lines, linewidths=widths, colors=colours, capstyle="butt", snap=False), False)
    note = f"{placed.hidden:,} more not shown" if placed.hidden else placed.note
    ax.text(1, 0.06, note, transform=ax.transAxes, ha="right", size=_FONT, color=style.GREY, parse_math=False)
    ax.set_ylim(placed.rows + 0.3 + 0.6 * bool(placed.hidden), 0)
    ax.set_yticks([])
    ax.spines["left"].set_visible(False)
    style.label_y(ax, "Genes")
