"""The report: one page that needs no other file, no script and no network."""

import html
from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.resources import files
from typing import Any

import jinja2
import polars as pl
from matplotlib.axes import Axes

from allel_retroarg import __version__
from allel_retroarg.engine.result import ScanResult, facts, survival
from allel_retroarg.errors import counted
from allel_retroarg.export import prose
from allel_retroarg.export.figures.candidates import plot_candidates
from allel_retroarg.export.figures.files import plot_overview, render
from allel_retroarg.export.figures.genome import plot_qq
from allel_retroarg.export.figures.region import plot_region
from allel_retroarg.export.figures.relatedness import has_relatedness, plot_relatedness
from allel_retroarg.export.figures.window import Window, around_peak
from allel_retroarg.export.summary import called_carriers, has_cases
from allel_retroarg.null.account import caution, null_facts
from allel_retroarg.null.significance import ALPHA

# The page is for reading, and is part of every scan, so its size and time are bounded; the tables hold the rest.
_MOST = {"peaks": 50, "sections": 10, "figures": 3, "sites": 60, "people": 100, "genes": 40}
_SCREEN_DPI = 200

_ESTIMATES = {
    "frequency_cases": "Haplotype frequency in cases",
    "frequency_controls": "Haplotype frequency in controls",
    "frequency": "Haplotype frequency in the sample",
    "odds_ratio": "Odds ratio",
    "effect": "Effect, in standard deviations",
    "age": "Age in generations",
}


Candidates = Mapping[int, pl.DataFrame] | None


class Report(str):
    """A page's HTML, which a notebook displays."""

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles from the notebook's.
        return f'<iframe sandbox srcdoc="{html.escape(self)}" style="width:100%;height:50em;border:0"></iframe>'


@cache
def template() -> jinja2.Template:
    """The page's template, compiled once."""
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters.update(survival=survival, number=prose.number, lod=prose.lod, bp=prose.length, counted=counted)
    environment.filters.update(decimals=prose.decimals, plain=prose.plain, base64=lambda png: b64encode(png).decode())
    return environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))


def _picture(plot: Callable[..., Axes], result: ScanResult, **options: Any) -> bytes:
    return render(partial(plot, result, **options), dpi=_SCREEN_DPI)


def _people(result: ScanResult, number: int) -> dict[str, Any]:
    """The peak's carriers, recombinants and shortlist."""
    if result.carriers.is_empty() or (rows := result.carriers.filter(peak=number)).is_empty():
        return {}
    carriers = called_carriers(result, number).sort("probability", descending=True, maintain_order=True)
    lists = {
        "carriers": carriers,
        "recombinants": rows.drop_nulls("recombinant").sort("recombinant", maintain_order=True),
        "shortlist": rows.drop_nulls("sequence_rank").sort("sequence_rank"),
    }
    return {name: frame.head(_MOST["people"]).to_dicts() for name, frame in lists.items()} | {
        "count": carriers.height,
        "cases": (carriers["phenotype"] == 1).sum(),
        "everyone": rows.height,
    }


def _adds_to_overview(result: ScanResult, number: int, contigs: int) -> bool:
    """Whether a peak's figure would show carriers, or be much closer than the overview."""
    window = around_peak(result, number)
    return contigs > 1 or result.carriers.height > 0 or window.rows(result.table).height < result.table.height / 2


def _section(result: ScanResult, peak: dict[str, Any], genes: pl.DataFrame | None, drawn: bool) -> dict[str, Any]:
    """All that the page says of one peak."""
    number = peak["peak"]
    section: dict[str, Any] = {
        "peak": peak,
        "estimates": [
            (label, peak[name], peak.get(f"{name}_low"), peak.get(f"{name}_high"))
            for name, label in _ESTIMATES.items()
            if peak.get(name) is not None and not (name == "effect" and peak.get("odds_ratio") is not None)
        ],
        "robustness": prose.robustness(peak),
        "facts": prose.carrier_facts(peak),
        "people": _people(result, number),
        "figure": _picture(plot_region, result, peak=number, genes=genes, carriers=True) if drawn else None,
    }
    if result.founders.height:
        sites = result.founders.filter(peak=number)
        nearest = sites.sort((pl.col("pos") - peak["pos"]).abs(), maintain_order=True).head(_MOST["sites"])
        section |= {"sites": nearest.sort("pos", maintain_order=True).to_dicts(), "site_count": sites.height}
    if genes is not None:
        interval = Window(peak["chrom"], peak["ci_start"] or peak["pos"], peak["ci_end"] or peak["pos"])
        if (inside := interval.genes(genes)) is not None:
            section["genes"] = inside.sort("start")["name"].unique(maintain_order=True).to_list()
    return section


def _variants(result: ScanResult, peak: int, genes: pl.DataFrame | None, candidates: Candidates) -> dict[str, Any]:
    """What the page says of a peak's candidate variants, if it has any."""
    if (found := (candidates or {}).get(peak)) is None:
        return {}
    credible = found.filter("in_credible_set")
    counts = {"count": len(found), "credible": len(credible), "absent": 1 - float(found["probability"].sum())}
    figure = render(partial(plot_candidates, result, found, peak=peak, genes=genes), dpi=_SCREEN_DPI)
    return {"variants": counts | {"cells": prose.candidate_cells(credible.head(_MOST["sites"])), "figure": figure}}


def overview_and_page(
    result: ScanResult, name: str, genes: pl.DataFrame | None, version: str = __version__, candidates: Candidates = None
) -> tuple[bytes, Report]:
    """PREFIX.png, and the page that holds it. `version` is that of the package which ran the scan."""
    overview = render(partial(plot_overview, result, genes=genes))
    contigs = result.table["chrom"].n_unique()
    # A figure takes a tenth of a second, which a peak earns by being significant, or the highest.
    drawn = [peak for peak, p in result.peaks.select("peak", "p_adjusted").rows() if peak == 1 or (p or 0) <= ALPHA]
    drawn = [peak for peak in drawn[: _MOST["figures"]] if _adds_to_overview(result, peak, contigs)]
    tested = len(result.maxima) > 0 or (result.single_marker.height and result.single_marker["chi2"].is_finite().any())
    page = template().render(
        name=name,
        result=result,
        version=version,
        alpha=ALPHA,
        most=_MOST,
        binary=has_cases(result),
        contigs=contigs,
        permutations=len(result.maxima),
        verdict=prose.verdict(result),
        facts=facts(result),
        caution=caution(result.settings),
        allowed={label: text for label, text in null_facts(result.settings).items() if label != "Caution"},
        relatedness=_picture(plot_relatedness, result) if has_relatedness(result) else None,
        sample=prose.sample(result),
        methods=prose.methods(result, version),
        overview=overview,
        qq=_picture(plot_qq, result)
        if (contigs > 1 or (result.settings.get("null") or {}).get("share")) and tested
        else None,
        peaks=result.peaks.head(_MOST["peaks"]).to_dicts(),
        sections=[
            _section(result, peak, genes, peak["peak"] in drawn) | _variants(result, peak["peak"], genes, candidates)
            for peak in result.peaks.iter_rows(named=True)
            if peak["peak"] <= _MOST["sections"] or peak["peak"] in (candidates or ())
        ],
    )
    return overview, Report(page)


def report(
    result: ScanResult, name: str = "PREFIX", *, genes: pl.DataFrame | None = None, candidates: Candidates = None
) -> Report:
    """The report as text, without writing a file. As a cell's last value, it is displayed in a notebook.

    `candidates` has what the function of that name returned, by the number of its peak.
    """
    return overview_and_page(result, name, genes, candidates=candidates)[1]
