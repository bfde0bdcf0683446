"""Pictures of a small ARG and of its IBD regions, like the paper's figures 1-4."""

from collections import defaultdict

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from allel_retroarg.errors import InputError, LimitError
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.style import GREY, INK, LABEL, ORANGE, SKY, SMALL, VERMILION, Canvas, panel_grid
from allel_retroarg.simulation.genealogy import Genealogy
from allel_retroarg.simulation.study import Simulation

MOST_CHROMOSOMES = 60
MOST_EVENTS = 600
MOST_SEGMENTS = 20_000
_LABELLED_COLUMNS = 60  # past this, the labels of crossovers and founders would collide
_LINES = {0: {"color": INK, "linewidth": 0.8}, 1: {"color": VERMILION, "linewidth": 1.1, "linestyle": (0, (3, 1.5))}}


def plot_arg(study: Simulation, *, ax: Canvas = None) -> Axes:
    """Draw the graph of a study that was simulated with `graph=True`, with time running up to the founders.

    At a fork, the number is the crossover's place as a fraction of the region: the left line holds what lies to its
    left. Chromosomes and founders are numbered as in `study.ibd`.
    """
    genealogy = study.genealogy
    if not genealogy.graph:
        raise InputError("The picture of the ARG needs every event. Simulate the study with graph=True.")
    _check_size(study, len(genealogy.nodes) - genealogy.samples, MOST_EVENTS, "events")
    (ax,) = style.stack(ax, [3.0])
    time, mutated, crossover = (genealogy.nodes[field] for field in ("time", "mutated", "crossover"))
    links = np.unique(np.c_[genealogy.edges["child"], genealogy.edges["parent"]], axis=0)
    founders, links = links[links[:, 1] < 0, 0], links[links[:, 1] >= 0]
    x = _columns(genealogy, links, float(study.markers.morgans(study.locus or study.pos[0])))
    forks = np.bincount(links[:, 0], minlength=len(time)) == 2
    labelled = x.max() < _LABELLED_COLUMNS

    lines: dict[int, list[list[tuple[float, float]]]] = {0: [], 1: []}
    for child, parent in links:
        foot, corner, head = (x[child], time[child]), (x[child], time[parent]), (x[parent], time[parent])
        if forks[child] and x[child] != x[parent]:
            lines[mutated[parent]].append([corner, head])
            ax.plot(*corner, "o", color=INK, markersize=2.5)
            if labelled:
                text = f"{_fraction(study, crossover[parent]):.2f}".removeprefix("0")
                ax.annotate(text, corner, (2, 1.5), textcoords="offset points", size=SMALL - 1.5, color=GREY)
        elif parent == genealogy.mutation_node:  # slanted, so as not to run through the founders beside it
            lines[1].append([foot, (x[child], max(time[child], 0.9 * time[parent])), head])
        else:
            lines[mutated[child]].append([foot, corner, head])
    for kind, paths in lines.items():
        ax.add_collection(LineCollection(paths, **_LINES[kind]))  # type: ignore[arg-type]
    ax.plot(x[founders], time[founders], "s", color=INK, markersize=2.5)
    for number, node in enumerate(founders if labelled else []):
        ax.annotate(str(number), (x[node], time[node]), (0, 5), textcoords="offset points", ha="center", size=SMALL - 1)
    key = [Line2D([], [], label=name, **_LINES[kind]) for kind, name in enumerate(("Unmutated", "Mutated"))]  # type: ignore[arg-type]
    key.append(Line2D([], [], marker="s", markersize=2.5, color=INK, linestyle="none", label="Founder"))
    if (birth := genealogy.mutation_node) >= 0:
        key += ax.plot(x[birth], time[birth], "*", color=VERMILION, markersize=8, label="The mutation", zorder=4)
    style.add_key(ax, key)
    ax.set(xlim=(-0.7, x.max() + 0.7), ylim=(0, 1.08 * time.max()))
    ax.set_xticks(x[: genealogy.samples], [str(number) for number in range(genealogy.samples)])
    ax.set_xlabel("Sampled chromosome", size=LABEL)
    style.label_y(ax, "Generations ago")
    return ax


def _fraction(study: Simulation, morgans: float) -> float:
    return float((study.markers.first_bp(np.array(morgans)) - study.pos[0]) / (study.pos[-1] - study.pos[0]))


def _columns(genealogy: Genealogy, links: np.ndarray, locus: float) -> np.ndarray:
    """Each node's column. The right branch of a fork opens a new column beside the left, so no two lines overlap."""
    edges = genealogy.edges
    tree = edges[(edges["left"] <= locus) & (locus < edges["right"])]
    above = dict(zip(tree["child"].tolist(), tree["parent"].tolist(), strict=True))

    def ancestors(node: int) -> list[int]:
        return [*ancestors(above[node]), node] if node >= 0 else []

    order = sorted(range(genealogy.samples), key=ancestors)  # the tree at the locus then has no crossing
    column = {node: node for node in order}
    children = defaultdict(list)
    for child, parent in links.tolist():
        children[parent].append(child)
    continued: set[int] = set()
    for node in sorted(children):
        below = sorted(children[node], key=lambda child: order.index(column[child]))
        child = below[(len(below) - 1) // 2]
        column[node] = node if child in continued else column[child]
        if child in continued:
            order.insert(order.index(column[child]) + 1, node)
        continued.add(child)
    return np.array([order.index(column[node]) for node in range(len(genealogy.nodes))])


def plot_ibd(study: Simulation, *, ax: Canvas = None) -> Axes:
    """Draw each chromosome as a row of pieces, numbered by the founder from whom each descends."""
    _check_size(study, 0, MOST_SEGMENTS, "pieces")
    regions, rows = study.ibd, study.genealogy.samples
    _check_size(study, len(regions), MOST_SEGMENTS, "pieces")
    (ax,) = style.stack(ax, [_ibd_height(study)])
    kinds = {"The mutation's founder": ORANGE, "Shared founder": SKY, "Unshared founder": "white"}
    shared = pl.col("chromosome").n_unique().over("founder") > 1
    regions = regions.with_columns(kind=pl.when("mutated").then(0).when(shared).then(1).otherwise(2))
    first, last = int(study.pos[0]), int(study.pos[-1])
    boxes = []
    for row, start, end, founder in regions.select("chromosome", "start", "end", "founder").iter_rows():
        left, right = start / 1e6, (end + 1) / 1e6
        boxes.append([(left, row - 0.4), (left, row + 0.4), (right, row + 0.4), (right, row - 0.4)])
        if end - start > 0.012 * (last - first) * (1 + len(str(founder))):
            ax.text((left + right) / 2, row, str(founder), ha="center", va="center_baseline", size=SMALL - 1)
    colours = np.array(list(kinds.values()))[regions["kind"]]
    ax.add_collection(PolyCollection(boxes, facecolors=colours, edgecolors=INK, linewidths=0.4))
    key: list[Patch | Line2D] = [
        Patch(facecolor=c, edgecolor=INK, linewidth=0.4, label=name) for name, c in kinds.items()
    ]
    key += ax.plot(
        study.pos / 1e6, np.full(len(study.pos), rows - 0.25), "^", markersize=2.5, color=GREY, label="Marker"
    )
    if study.locus is not None:
        key.append(ax.axvline(study.locus / 1e6, color=INK, linewidth=0.8, linestyle="--", label="Disease locus"))
    style.add_key(ax, key)
    style.label_megabases(ax, study.markers.chrom, first, last)
    ax.set_ylim(rows, -0.7)
    ax.set_yticks(range(rows), [f"{'●' * int(carrier)} {row}" for row, carrier in enumerate(study.carriers.ravel())])
    style.label_y(ax, "Chromosome (● carrier)")
    return ax


def _ibd_height(study: Simulation) -> float:
    return max(1.3, 0.14 * study.genealogy.samples)


def plot_genealogy(study: Simulation, *, ax: Canvas = None) -> Axes:
    """Draw the ARG above its IBD regions."""
    top, bottom = panel_grid(ax, [3.0, _ibd_height(study)], gap=0.7)[:, 0]
    plot_ibd(study, ax=bottom)
    return plot_arg(study, ax=top)


def _check_size(study: Simulation, count: int, most: int, things: str) -> None:
    for name, has, limit in (("chromosomes", study.genealogy.samples, MOST_CHROMOSOMES), (things, count, most)):
        if has > limit:
            raise LimitError(
                f"A picture holds at most {limit:,} {name}, and this study has {has:,}. "
                "Simulate a few people, such as 3 cases and 3 controls, on a short region."
            )
