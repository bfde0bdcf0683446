import math
import re
from dataclasses import replace
from html.parser import HTMLParser

import polars as pl
import pytest
from matplotlib.figure import Figure

from allel_retroarg import export
from allel_retroarg.export import prose
from tests.export.browser import CHROMIUM, chromium
from tests.export.made import AWKWARD_IDS, make_genes, make_result

pytestmark = pytest.mark.filterwarnings("error")

MARKUP = '<img src="x"><b>'


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(markup)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


@pytest.fixture(scope="module")
def report():
    result = make_result(("chr20", MARKUP), ids=AWKWARD_IDS, peaks=2)
    audit = {"summary": [["Trait", MARKUP]], "warnings": [MARKUP], "inputs": [{"path": MARKUP, "role": "map"}]}
    result = replace(
        result, audit=audit, founders=result.founders.with_columns(id=pl.lit(MARKUP), allele=pl.lit("<b>"))
    )
    return export.report(result, MARKUP, genes=make_genes())


def test_the_page_has_every_part(report):
    text = Page(report).text
    for part in (
        "2 peaks are significant", "2,225,000 to 2,435,000", "Odds ratio 6.2 (95% interval 3.72 to 9.3)",
        "additive (probability 0.81)", "Founder haplotype", "Recombinants", "Shortlist to sequence",
        "takes account of each sample's phenotype", "GENE17, GENE18, GENE19, GENE20", "1.04 for the scan",
        "touches the edge of the data", f"Trait {MARKUP}", "199 permutations of the phenotype",
    ):  # fmt: skip
        assert part in text


def test_the_page_needs_nothing_else_and_users_text_stays_text(report):
    page = Page(report)
    assert (page.count("img"), page.count("b"), page.count("script")) == (4, 0, 0)
    links = [value for _, attributes in page.tags for name, value in attributes.items() if name in ("src", "href")]
    anchors = {f"#{attributes.get('id')}" for _, attributes in page.tags}
    assert all(link.startswith("data:") or link in anchors for link in links)
    assert set(AWKWARD_IDS) - {""} <= set(page.pieces)


def test_a_notebook_gets_the_page_in_a_frame(report):
    ((tag, attributes),) = Page(report._repr_html_()).tags
    assert tag == "iframe" and attributes["srcdoc"] == report


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_chromium_shows_the_page(report, tmp_path):
    (tmp_path / "run.html").write_text(report, "utf-8")
    (tmp_path / "probe.html").write_text(
        """<iframe src="run.html" width="420" onload="const page = this.contentDocument;
        document.title = JSON.stringify([
        [...page.images].map(image => image.naturalWidth > 0), page.documentElement.scrollWidth <= 420,
        page.querySelector('#shortlist-1 .id').innerText, getComputedStyle(page.querySelector('.n')).textAlign])">"""
    )
    done = chromium((tmp_path / "probe.html").as_uri(), "--allow-file-access-from-files")
    assert re.search("<title>(.*)</title>", done.stdout)[1] == '[[true,true,true,true],true,"007","right"]'
    assert "CONSOLE" not in done.stderr


def shifted(result, lod):
    return replace(result, table=result.table.with_columns(lod=lod), peaks=result.peaks.with_columns(lod=lod))


ODD = {
    "No permutations were run": make_result(("1", "2"), permutations=0, method="plod"),
    "too few for any p-value": make_result(permutations=9, method="clod", positions=1, markers=1),
    "No peak is significant": make_result(height=-2),
    "200 samples with a quantitative trait": make_result(trait="quantitative"),
    "LOD −5,000.00": shifted(make_result(method="lod"), pl.lit(-5000.0)),
    "LOD 0.0213 ": shifted(make_result(method="plod"), pl.lit(0.02134)),
    "LOD 1e+300": shifted(make_result(method="lod"), pl.lit(1e300)),
    "LOD –": shifted(make_result(method="lod"), pl.lit(math.nan)),
    "lists 50 of 60 peaks and describes 10": make_result(tuple(map(str, range(300))), 9, 9, peaks=60, people=30),
}


@pytest.mark.parametrize("phrase", ODD)
def test_odd_results_get_a_bounded_page_that_says_so(phrase):
    page = Page(export.report(ODD[phrase]))
    assert phrase in page.text and 1 <= page.count("img") <= 5
    assert not re.search(r"\b(None|nan)\b", page.text)


def test_methods_follow_the_runs_settings():
    result = make_result(method="clod", permutations=999)
    changes = {"model": {"generations": 150}, "covariates": 5, "strata": 3, "condition": ["rs1"], "seed": 7}
    text = prose.methods(replace(result, settings=result.settings | changes))
    for part in (
        "100 cases and 100 controls at 400 markers on 1 contig ", "300 positions by the conditional LOD",
        "windows of 8 markers", "generations 150", "5 covariate columns", "conditioned on rs1",
        "999 permutations of the phenotype within 3 strata (seed 7)", f"LOD {sorted(result.maxima)[-50]:.2f}.",
    ):  # fmt: skip
        assert part in text
    assert "carriers" not in text and "covariate" not in prose.methods(result)
    assert "averages over" in prose.methods(result) and "figure 7." in prose.methods(make_result(method="lod"))


def test_the_first_lines_say_when_relatedness_could_not_be_judged():
    result = make_result()
    page = export.report(replace(result, settings={**result.settings, "null": {"basis": "too short"}}))
    assert page.index("too short to judge") < page.index("--kinship") < page.index("<figure")


def test_relatedness_and_what_a_peak_leans_on_are_shown():
    result = make_result(related=True)
    related = {"duplicates": 0, "first_degree": 96, "second_degree": 0}
    account = {"basis": "genome", "markers": 9000, "cm": 1500, "related": related, "components": 2, "share": 0.4}
    settings = {
        "null": account | {"components_adjusted": 0, "factor": 1},
        "inflation": {"single_marker": 1, "unadjusted": 8},
    }
    leaning = {"best_marker_pos": 2_000_000, "lod_without_marker": 7.5, "p_without_marker": 0.005}
    leaning |= {"family": 3, "family_size": 12, "lod_without_family": 0.5, "p_without_family": 0.7}
    page = export.report(
        replace(result, settings=result.settings | settings, peaks=result.peaks.with_columns(**leaning))
    )
    for text in (
        "40% of the variance",
        "8.00 before kinship",
        "Principal components and closest relatives",
        "LOD 7.50, still significant",
        "Without family 3, of 12 samples",
        "rests on one marker or one family",
    ):
        assert text in page
    bars = export.plot_relatedness(result, ax=Figure()).figure.axes[-1].patches
    controls = result.samples.filter(phenotype=0)["closest_relative"]
    assert [bar.get_height() for bar in bars[:4]] == pytest.approx(
        [100 * (controls == 0).mean(), 0, 100 * (controls > 0).mean(), 0]
    )
