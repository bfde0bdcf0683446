import math
from dataclasses import replace
from functools import partial
from itertools import combinations

import matplotlib
import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.special import log_ndtr

from allel_retroarg import export
from allel_retroarg.errors import InputError
from allel_retroarg.export.figures import style
from allel_retroarg.export.figures.files import render
from allel_retroarg.export.figures.region import recombination_rate
from allel_retroarg.export.figures.window import Window
from tests.export.made import AWKWARD_IDS, make_genes, make_result

pytestmark = pytest.mark.filterwarnings("error")

RESULT = make_result()
GENOME = make_result(tuple(f"chr{k}" for k in range(1, 23)), peaks=3)


def labelled(ax, label):
    (artist,) = (artist for artist in [*ax.lines, *ax.collections] if artist.get_label() == label)
    return artist


def assert_apart(texts):
    boxes = [text.get_window_extent() for text in texts if text.get_text()]
    assert len(boxes) > 3 and not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("plot", ["region", "genome", "carriers", "qq", "overview"])
@pytest.mark.parametrize("free", [False, True])
def test_functions_draw_within_the_axes_given_and_return_them(plot, free):
    figure = Figure(figsize=(10, 5))
    ax = figure.add_axes((0.5, 0.1, 0.4, 0.8)) if free else figure.add_subplot(1, 2, 2)
    room = ax.get_position().padded(1e-9)
    assert getattr(export, f"plot_{plot}")(GENOME, ax=ax) is ax and ax.has_data()
    for panel in figure.axes:
        assert all(room.contains(*corner) for corner in panel.get_position().corners())


def test_without_axes_the_figure_is_pyplots():
    matplotlib.use("agg")
    from matplotlib import pyplot

    ax = export.plot_region(RESULT)
    assert ax.figure is pyplot.gcf()
    pyplot.close(ax.figure)


def test_a_region_shows_the_results_own_numbers():
    lod = export.plot_region(RESULT, "20", ax=Figure())
    _, markers, rate = lod.figure.axes
    np.testing.assert_array_equal(
        lod.lines[0].get_xydata(), RESULT.table.select(pl.col("pos").to_physical(), "lod").to_numpy() / [1e6, 1]
    )
    assert labelled(lod, "Scan-wide p = 0.05").get_ydata()[0] == np.sort(RESULT.maxima)[-10]
    assert labelled(lod, "Scan-wide p = 0.01").get_ydata()[0] == np.sort(RESULT.maxima)[-2]
    band = labelled(lod, "95% interval").get_paths()[0].vertices[:, 0] * 1e6
    np.testing.assert_allclose([band.min(), band.max()], RESULT.peaks.select("ci_start", "ci_end").row(0))
    np.testing.assert_allclose(markers.lines[0].get_ydata(), -np.log10(RESULT.single_marker["p_asymptotic"]), atol=1e-3)
    assert "cM/Mb" in rate.get_ylabel()


def test_the_recombination_rate_is_the_maps_slope_and_an_assumed_one_is_not_drawn():
    def with_map(cm):
        return replace(
            RESULT, **{name: getattr(RESULT, name).with_columns(cm=cm) for name in ("table", "single_marker")}
        )

    pos = pl.col("pos") / 1e6
    edges, rate = recombination_rate(with_map(pos + 4 * (pos - 2.5).clip(0)), Window("chr20", 2_000_000, 3_000_000))
    np.testing.assert_allclose(rate[edges[1:] < 2_490_000], 1)
    np.testing.assert_allclose(rate[edges[:-1] > 2_510_000], 5)
    assert len(export.plot_region(with_map(pos), ax=Figure()).figure.axes) == 2


def test_scores_of_any_scale_fill_the_axes():
    small = replace(RESULT, table=RESULT.table.with_columns(0.02 + pl.col("lod") / 1e4), maxima=np.empty(0))
    low, high = export.plot_region(small, "chr20", ax=Figure()).get_ylim()
    assert 0.8 < np.ptp(small.table["lod"].to_numpy()) / (high - low) < 1


def test_minus_log_p_is_right_where_p_underflows():
    chi2 = np.concatenate([[0], np.geomspace(1e-6, 1e6, 500)])
    np.testing.assert_allclose(
        style.minus_log_p(chi2), -(log_ndtr(-np.sqrt(chi2)) + math.log(2)) / math.log(10), atol=1e-3
    )


def test_thinning_keeps_every_visible_extreme_and_break():
    rng = np.random.default_rng(3)
    x, y = np.arange(300_000.0), rng.standard_cauchy(300_000)
    thin_x, thin_y = style.thin_line(x, y, (x >= 100_000) * 1)
    assert len(thin_x) < 3100 and np.isnan(thin_y).sum() == 1
    for start in range(0, 300_000, 10_000):
        near = thin_y[(thin_x >= start - 200) & (thin_x < start + 10_200)]
        assert near.max() >= y[start : start + 10_000].max() and near.min() <= y[start : start + 10_000].min()

    ax, y = Figure().add_subplot(), rng.exponential(size=300_000)
    style.draw_points(ax, x, y)
    drawn = ax.lines[0].get_ydata()
    assert len(drawn) < 40_000 and set(np.sort(y)[-10:]) <= set(drawn)


def test_carriers_are_stacked_with_cases_first():
    ax = export.plot_carriers(RESULT, ax=Figure())
    bars = [(path.vertices[:, 0].min(), path.vertices[:, 0].max()) for path in ax.collections[-1].get_paths()]
    wanted = RESULT.carriers.filter(pl.col("probability") >= 0.5).sort(-pl.col("phenotype"), "segment_start")
    np.testing.assert_allclose(np.array(bars) * 1e6, wanted.select("segment_start", "segment_end").to_numpy())


def test_thousands_of_carriers_are_sampled_and_keep_the_recombinants():
    ax = export.plot_carriers(make_result(people=20_000), ax=Figure())
    assert len(ax.collections[-1].get_paths()) <= 202 and "of 2,612 shown" in ax.get_ylabel()
    assert [len(line.get_xdata()) for line in ax.lines if line.get_label() == "Recombinant"] == [1, 1]


def test_gene_names_never_touch_and_the_rest_are_counted():
    canvas = FigureCanvasAgg(Figure())
    panel = export.plot_region(
        RESULT, "chr20:1-5,000,000", genes=make_genes(500), markers=False, ax=canvas.figure
    ).figure.axes[1]
    *names, note = panel.texts
    assert_apart(names)
    assert note.get_text() == f"{500 - len(names)} more not shown"


def test_genes_on_other_contigs_are_reported(caplog):
    export.plot_region(RESULT, genes=make_genes(chrom="NC_000020.11"), ax=Figure())
    assert "no contig chr20" in caplog.text


def test_hundreds_of_contigs_get_names_that_fit_and_the_peaks_comes_first():
    result = make_result(tuple(f"scaffold_{k}" for k in range(600)), positions=5, markers=5)
    labels = export.plot_genome(result, markers=False, ax=FigureCanvasAgg(Figure()).figure).get_xticklabels()
    assert_apart(labels)
    assert result.peaks["chrom"][0] in [label.get_text() for label in labels]


def test_the_qq_plot_of_uniform_p_values_is_the_diagonal():
    uniform = (pl.int_range(pl.len()) + 0.5) / pl.len()
    ax = export.plot_qq(replace(GENOME, table=GENOME.table.with_columns(p_pointwise=uniform)), ax=Figure())
    np.testing.assert_allclose(*labelled(ax, "Scan, λ = 1.04").get_data())


def test_users_text_is_not_read_as_mathematics():
    result = make_result(("$a^{$",), people=20, ids=AWKWARD_IDS)
    genes = make_genes(1, "$a^{$").with_columns(name=pl.lit("$\\b$"))
    picture = render(partial(export.plot_region, result, "$a^{$", genes=genes, carriers=True), "svg").decode()
    assert all(text in picture for text in ("$a^{$", "$x^{$", "$\\b$", "&lt;b&gt;"))


def test_a_users_theme_does_not_reach_the_files():
    draw = partial(export.plot_qq, GENOME)
    with matplotlib.rc_context({"figure.facecolor": "black", "text.usetex": True}):
        themed = render(draw, dpi=50)
        assert matplotlib.rcParams["text.usetex"]
    assert themed == render(draw, dpi=50)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"region": "chr99"}, "chr99.*chr1, chr2"),
        ({"region": "chr1:9000000-9500000"}, "within 1,003,750-3,996,250"),
        ({"region": ("chr1", 3_000_000, 2_000_000)}, "start below the end"),
        ({"peak": 4}, "from 1 to 3"),
        ({"peak": 1, "region": "chr1"}, "is on chr8"),
        ({"genes": pl.DataFrame({"chrom": ["1"]})}, "no column start, end, name"),
    ],
)
def test_a_wrong_region_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        export.plot_region(GENOME, ax=Figure(), **options)


def test_a_window_method_has_no_carriers_to_draw():
    with pytest.raises(InputError, match="only the founder scan"):
        export.plot_carriers(make_result(method="clod"), ax=Figure())
