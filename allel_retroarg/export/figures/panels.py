"""Panels side by side, for figures whose axes are not shared."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from allel_retroarg.export.figures import style


def panel_grid(canvas: style.Canvas, heights: Sequence[float], columns: int = 1, gap: float = 0.6) -> np.ndarray:
    """Axes (rows, columns) that fill the room of one panel of `style.stack`, with `gap` inches between them."""
    (whole,) = style.stack(canvas, [sum(heights) + gap * (len(heights) - 1)])
    figure, room = whole.figure, whole.get_position()
    width = (style.panel_width(whole) / 72 - gap * (columns - 1)) / columns
    spacing = {"hspace": gap / np.mean(heights), "wspace": gap / width, "height_ratios": heights}
    cells = figure.add_gridspec(
        len(heights), columns, left=room.x0, right=room.x1, bottom=room.y0, top=room.y1, **spacing
    )
    whole.remove()
    panels = np.empty((len(heights), columns), Axes)
    for cell in np.ndindex(panels.shape):
        panels[cell] = panel = figure.add_subplot(cells[cell])
        style.dress(panel)
    return panels
