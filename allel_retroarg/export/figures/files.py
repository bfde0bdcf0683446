"""Figures as bytes and files."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import matplotlib
import polars as pl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from allel_retroarg.engine.result import ScanResult
from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.export.figures.genome import plot_genome
from allel_retroarg.export.figures.region import plot_region
from allel_retroarg.export.figures.style import Canvas
from allel_retroarg.files import MARK, PathLike, staged

FORMATS = ("png", "pdf", "svg")
DPI = 300
_DPI_RANGE = (30, 2400)
# Journals ask for embedded TrueType, and editors for text that is still text.
_VECTOR: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "retroarg"}


def plot_overview(
    result: ScanResult, *, genes: pl.DataFrame | None = None, markers: bool = True, ax: Canvas = None
) -> Axes:
    """Draw all that was scanned, as PREFIX.png does: the genome, or the one contig as a region."""
    if result.table["chrom"].n_unique() > 1:
        return plot_genome(result, markers=markers, ax=ax)
    return plot_region(result, result.table["chrom"][0], genes=genes, markers=markers, ax=ax)


@contextmanager
def _house_style() -> Iterator[None]:
    """Matplotlib's defaults, so that a notebook's dark theme or TeX setting does not reach a run's files."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if not key.startswith("backend")}
    with (
        matplotlib.rc_context(defaults | _VECTOR | {"interactive": matplotlib.is_interactive()}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an ID in a script that the font lacks
        yield


def render(draw: Callable[..., Axes], kind: str = "png", dpi: int = DPI) -> bytes:
    """The picture that `draw(ax=figure)` makes, drawn once and without pyplot."""
    buffer = BytesIO()
    with _house_style():
        canvas = FigureCanvasAgg(Figure(dpi=dpi))
        draw(ax=canvas.figure)
        if kind == "png":
            canvas.draw()
            pixels = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba(), "raw", "RGBA", 0, 1)
            (info := PngInfo()).add_text("Software", MARK)
            pixels.convert("RGB").save(buffer, "png", compress_level=1, dpi=(dpi, dpi), pnginfo=info)
        else:
            metadata = {"Creator": MARK, "Date" if kind == "svg" else "CreationDate": None}
            canvas.figure.savefig(buffer, format=kind, metadata=metadata)
    return buffer.getvalue()


def write_figure(draw: Callable[..., Axes], path: PathLike, *, dpi: int = DPI, inputs: Iterable[PathLike] = ()) -> None:
    """Save what `draw(ax=figure)` makes as PNG, PDF or SVG, by the ending of `path`."""
    kind = Path(path).suffix[1:].lower()
    if kind not in FORMATS:
        raise InputError(f"{path}: the ending does not name a figure format. End it in .png, .pdf or .svg.")
    if not _DPI_RANGE[0] <= dpi <= _DPI_RANGE[1]:
        raise LimitError(f"dpi: {dpi} is outside the limits. Give a value from {_DPI_RANGE[0]} to {_DPI_RANGE[1]}.")
    content = render(draw, kind, dpi)
    with staged(inputs) as stage:
        stage(path).write_bytes(content)
