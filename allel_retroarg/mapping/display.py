"""A result in a few lines, for a terminal or a notebook."""

from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

from allel_retroarg.errors import counted

if TYPE_CHECKING:
    from allel_retroarg.mapping.result import ScanResult

PEAKS_SHOWN = 10


def score_text(value: float) -> str:
    """A score to two places, or three figures if it is as small as plod's, which is a mean over subsets."""
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:.2f}"


def facts(result: "ScanResult") -> dict[str, str]:
    """What was scanned and what came of it, by label."""
    settings = result.settings
    known = {name: value for name, value in settings.items() if value is not None}
    lines = {}
    if "people" in known:
        groups = f": {known['cases']:,} cases, {known['controls']:,} controls" if "cases" in known else ""
        dropped = f"; {known['people_dropped']:,} left out" if known.get("people_dropped") else ""
        lines["People"] = f"{known['people']:,}{groups or ', ' + known.get('trait_kind', 'a') + ' trait'}{dropped}"
    if "markers" in known:
        lines["Markers"] = f"{known['markers']:,} on {counted(result.table['chrom'].n_unique(), 'contig')}"
    window = f", window {known['window']}" if "window" in known else ""
    seed = f", seed {known['seed']}" if "seed" in known and len(result.maxima) else ""
    sizes = f"{counted(len(result.table), 'position')}, {counted(len(result.maxima), 'permutation')}"
    lines["Scan"] = f"{known.get('method', 'scan')}{window}: {sizes}{seed}"
    if known.get("condition"):
        lines["Given"] = ", ".join(known["condition"])
    if len(result.maxima):
        level = result.threshold()
        needed = "" if level is None else f"; p = 0.05 needs LOD {score_text(level)}"
        lines["Overall"] = f"p = {result.p_value:.3g}{needed}"
    lambdas = [(name, value) for name, value in known.get("inflation", {}).items() if value is not None]
    if lambdas:
        lines["Inflation"] = ", ".join(f"{value:.2f} ({name.replace('_', ' ')})" for name, value in lambdas)
    return lines


def _peak_cells(peak: dict[str, Any], refined: bool) -> dict[str, str]:
    cells = {
        "peak": str(peak["peak"]),
        "chrom": peak["chrom"],
        "pos": f"{peak['pos']:,}",
        "lod": score_text(peak["lod"]),
        "p_adjusted": "-" if peak["p_adjusted"] is None else f"{peak['p_adjusted']:.3g}",
    }
    if refined:
        cells["p_pointwise"] = f"{peak['p_pointwise']:.2g} (se {peak['p_pointwise_se']:.1g})"
    cells["95% interval"] = f"{peak['ci_start']:,}-{peak['ci_end']:,}{' (at edge)' * bool(peak.get('at_edge'))}"
    return cells


def _peak_rows(result: "ScanResult") -> list[list[str]]:
    """A header, and the highest peaks."""
    refined = bool(result.settings.get("refine"))
    rows = [_peak_cells(peak, refined) for peak in result.peaks.head(PEAKS_SHOWN).iter_rows(named=True)]
    return [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []


def _more(result: "ScanResult") -> list[str]:
    hidden = len(result.peaks) - PEAKS_SHOWN
    return [f"and {counted(hidden, 'lower peak')}"] if hidden > 0 else []


def as_text(result: "ScanResult", audit: Sequence[Sequence[str]] = ()) -> str:
    """Aligned plain text. The (label, text) rows of an `audit` come first, and replace those of the same label."""
    told = {label for label, _ in audit}
    lines = [*audit, *(line for line in facts(result).items() if line[0] not in told)]
    rows, margin = _peak_rows(result), max(len(label) for label, _ in lines)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in rows]
    return "\n".join([*(f"{label:{margin}}  {text}" for label, text in lines), "", *table, *_more(result)])


def as_html(result: "ScanResult") -> str:
    """The same as two tables, in the notebook's own style."""
    left = 'style="text-align:left"'
    lines = [f"<tr><th {left}>{label}</th><td {left}>{escape(text)}</td></tr>" for label, text in facts(result).items()]
    rows = [
        "<tr>" + "".join(f"<td>{escape(cell)}</td>" if k else f"<th>{cell}</th>" for cell in row) + "</tr>"
        for k, row in enumerate(_peak_rows(result))
    ]
    tables = "".join(f"<table>{''.join(part)}</table>" for part in (lines, rows))
    return f"<div>{tables}{''.join(_more(result))}</div>"
