"""`retroarg simulate`, `power` and `paper`, their files and their pictures."""

import gzip
import json
import math
import shutil
import subprocess
from dataclasses import replace
from itertools import pairwise

import allel
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from PIL import Image

import allel_retroarg as ra
from allel_retroarg.cli.main import run
from allel_retroarg.simulation import History, Markers, paper, power, simulate
from tests.simulation.support import MODEL
from tests.support import KG


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def retroarg(line):
    assert run(line.split()) == 0


def table(path):
    return pl.read_csv(path, separator="\t")


def truth(prefix):
    with open(f"{prefix}.truth.json") as stream:
        return json.load(stream, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def test_the_default_scan_finds_a_simulated_locus():
    design = "--cases 200 --controls 200 --markers 100 --disease-frequency 0.05 --relative-risk 6 --prevalence 0.01"
    retroarg(f"simulate {design} --seed 1 --out s")
    retroarg("scan s.vcf.gz --pheno s.pheno.tsv --map s.map --permutations 199 --seed 1 --no-figures --out s")
    peak = table("s.peaks.tsv").row(0, named=True)
    assert peak["p_adjusted"] == 0.005
    assert peak["ci_start"] < truth("s")["pos"] < peak["ci_end"] < peak["ci_start"] + 300_000


@pytest.mark.parametrize("phased", [False, True])
def test_the_files_hold_the_study(phased):
    markers = Markers.even(700, start=5000, chrom="chr7", genetic_map=ra.GeneticMap([1, 1e6, 9e6], [2, 2.001, 9]))
    study = simulate(MODEL, cases=500, controls=400, markers=markers, seed=2)
    ra.export.write_simulation(study, "deep/s", phased=phased, ibd=True)
    callset = allel.read_vcf("deep/s.vcf.gz")
    assert (callset["calldata/GT"] == (study.haplotypes if phased else np.sort(study.haplotypes))).all()
    sheet = table("deep/s.pheno.tsv")
    assert sheet.columns == ["sample", "status", "copies"]
    assert sheet.rows() == list(zip(callset["samples"], study.phenotype, study.copies, strict=True))

    read = ra.read_study("deep/s.vcf.gz", pheno="deep/s.pheno.tsv", map="deep/s.map")
    assert read.markers["pos"].to_list() == study.pos.tolist()
    assert read.markers["cm"].to_numpy() == pytest.approx(study.cm, abs=1e-12)
    assert read.phenotype.values.tolist() == study.phenotype.tolist()
    assert (read.genotypes.read(0, 700).phased is not None) == phased

    known = truth("deep/s")
    assert (known["format_version"], known["seed"], known["chrom"], known["pos"]) == (1, 2, "chr7", study.locus)
    assert ra.Model(**known["model"]) == MODEL
    assert known["history"]["growth_rate"] == pytest.approx(math.log(100) / 150)
    carriers = [(int(row["sample"][1:]) - 1, row["haplotype"] - 1) for row in known["carriers"]]
    assert carriers == [*map(tuple, np.argwhere(study.carriers))]
    assert table("deep/s.ibd.tsv")["founder"].equals(study.ibd["founder"])


@pytest.mark.skipif(not shutil.which("tabix"), reason="needs tabix")
def test_the_vcf_can_be_indexed():
    retroarg("simulate --cases 300 --markers 400 --seed 1 --out s")
    assert not subprocess.run(["tabix", "s.vcf.gz"], capture_output=True, check=True).stderr
    found = subprocess.run(["tabix", "s.vcf.gz", "1:1000000-1010001"], capture_output=True, text=True, check=True)
    assert [line.split("\t")[1] for line in found.stdout.splitlines()] == ["1000001", "1005001", "1010001"]


def test_the_options_reach_the_simulator():
    tskit = pytest.importorskip("tskit")
    model = "--disease-frequency 0.1 --inheritance recessive --relative-risk 9 --prevalence 0.02 --generations 40"
    region = "--markers 9 --region 3:101-200101 --cm-per-mb 2 --allele-frequency 0.2 --locus 150,000"
    history = "--population-size 300 --growth-rate 0.01 --ancestral-size 100 --founder-generation inf"
    retroarg(f"simulate --cases 3 --controls 2 {model} {region} {history} --seed 5 --trees --figure --out s")
    study = simulate(
        ra.Model.recessive(prevalence=0.02, relative_risk=9, disease_frequency=0.1, generations=40),
        cases=3,
        controls=2,
        markers=Markers.even(9, start=101, length=2e5, genetic_map=ra.GeneticMap.constant(2), allele_frequency=0.2),
        locus=150_000,
        history=History(population_size=300, growth_rate=0.01, ancestral_size=100, founder_generation=math.inf),
        graph=True,
        seed=5,
    )
    assert tskit.load("s.trees").equals(study.to_tskit(), ignore_provenance=True)
    assert truth("s")["history"]["founder_generation"] == "inf"
    assert Image.open("s.arg.png").width > 1000


def test_a_quantitative_study_without_a_locus_is_ready_to_scan():
    retroarg("simulate --people 40 --tails 0.1 --variance-explained 0.1 --markers 5 --locus none --seed 1 --out s")
    assert ra.read_study("s.vcf.gz", pheno="s.pheno.tsv", map="s.map").phenotype.kind == "quantitative"
    assert (truth("s")["pos"], truth("s")["carriers"]) == (None, [])


def test_a_real_panel_gives_real_ld():
    folder = KG
    panel = f"--panel {folder}/eur503.chr20_1-4Mb.vcf.gz --map {folder}/chr20.b37.gmap.gz --region 20:2000000-2100000"
    retroarg(f"simulate {panel} --markers 40 --cases 500 --locus none --seed 1 --out s")
    ours = allel.read_vcf("s.vcf.gz")
    real = allel.read_vcf(str(folder / "eur503.chr20_1-4Mb.vcf.gz"), region="20:2000000-2100000", tabix=None)
    kept = np.searchsorted(real["variants/POS"], ours["variants/POS"])
    assert ours["variants/REF"].tolist() == real["variants/REF"][kept].tolist()
    simulated, observed = (np.corrcoef(g.sum(axis=2)).ravel() for g in (ours["calldata/GT"], real["calldata/GT"][kept]))
    assert np.corrcoef(simulated, observed)[0, 1] > 0.98


def test_a_panel_is_never_overwritten(capsys, tmp_path):
    retroarg("simulate --cases 10 --markers 8 --phased --seed 1 --out p")
    before = (tmp_path / "p.vcf.gz").read_bytes()
    assert run(["simulate", "--panel", "p.vcf.gz", "--out", "p"]) == 1
    assert "is an input" in capsys.readouterr().err
    assert (tmp_path / "p.vcf.gz").read_bytes() == before
    (tmp_path / "u.vcf").write_bytes(gzip.decompress(before).replace(b"|", b"/"))
    assert run(["simulate", "--panel", "u.vcf", "--out", "s"]) == 1
    assert "u.vcf: Only" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("simulate --relative-risk 50 --prevalence 0.3", "penetrance"),
        ("simulate --penetrance 0.1,0.5,1.2", "penetrance"),
        ("simulate --disease-frequency 1.5", "disease_frequency"),
        ("simulate --population-size 600", "population_size"),
        ("simulate --cases -5", "cases"),
        ("simulate --markers 0", "markers"),
        ("simulate --length 10", "length"),
        ("simulate --locus 0,36", "--locus"),
        ("simulate --locus left", "--locus"),
        ("simulate --simplified --growth-rate 0", "--growth-rate"),
        ("simulate --penetrance 0.1,0.2,0.3 --prevalence 0.1", "--prevalence"),
        ("simulate --variance-explained 0.1", "people"),
        ("simulate --panel absent.vcf", "absent.vcf"),
        ("simulate --figure", "picture"),
        ("power --cases 1,000", "thousands"),
        ("power --cases 1,500", "thousands"),
        ("power --cases 10.5", "cases"),
        ("power --methods lod,best", "best"),
        ("power --target-power 0.8 --cases 10", "--cases"),
        ("power --target-power 80", "target"),
        ("power --controls-per-case 2", "--target-power"),
        ("paper --replicates 0", "replicates"),
    ],
)
def test_a_mistake_gives_one_message_and_no_files(line, named, capsys, tmp_path):
    assert run([*line.split(), "--out", "s"]) == 1
    message = capsys.readouterr().err
    assert named in message
    assert message.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_power_writes_what_the_function_gives(capsys):
    design = "--cases 20,40 --controls 50 --markers 6 --disease-frequency 0.2 --prevalence 0.001"
    retroarg(f"power {design} --methods lod,single-marker --replicates 5 --permutations 39 --seed 1 --out p")
    options = {"markers": 6, "methods": ["lod", "single_marker"], "replicates": 5, "permutations": 39, "seed": 1}
    result = power(MODEL, cases=[20, 40], controls=50, **options)
    assert table("p.studies.tsv").equals(result.studies)
    assert table("p.power.tsv").equals(result.table)
    assert table("p.roc.tsv").equals(result.roc())
    assert f"{result.table['power'][0]:.2f}" in capsys.readouterr().out
    lines = {line.get_label(): line for line in ra.export.plot_power(result, ax=Figure()).lines}
    assert (
        lines["LOD"].get_xydata().tolist() == result.table.filter(method="lod")["people", "power"].to_numpy().tolist()
    )


def test_power_finds_a_size(capsys):
    retroarg("power --target-power 0.8 --methods golden --markers 2 --replicates 20 --permutations 39 --seed 1")
    assert "For power 0.8, golden needs" in capsys.readouterr().out


def test_the_paper_is_redrawn(monkeypatch):
    for figure, experiment in paper.FIGURES.items():
        monkeypatch.setitem(paper.FIGURES, figure, replace(experiment, permutations=99))
    retroarg("paper --replicates 2 --out p")
    assert table("p.table1.tsv")["paper_seconds"].to_list() == [150, 61_000, 1000, 1600, 1800]
    assert table("p.roc.tsv").n_unique(["figure", "method"]) == 7
    assert all(np.std(Image.open(f"p.figure{figure}.png")) > 10 for figure in (6, 7, 8))


@pytest.mark.parametrize("seed", range(4))
def test_the_picture_of_an_arg_has_every_line_and_none_on_another(seed):
    history = History(population_size=200, founder_generation=200)
    study = simulate(MODEL, cases=3, controls=2, markers=5, history=history, graph=True, seed=seed)
    ax = ra.export.plot_arg(study, ax=Figure())
    paths = [path for lines in ax.collections for path in lines.get_segments()]
    edges = study.genealogy.edges[study.genealogy.edges["parent"] >= 0]
    assert len(paths) == len(np.unique(edges[["parent", "child"]]))
    upright = sorted((path[0, 0], path[0, 1], path[1, 1]) for path in paths if path[0, 0] == path[1, 0])
    assert all(a[0] != b[0] or a[2] <= b[1] for a, b in pairwise(upright))
    boxes = ra.export.plot_ibd(study, ax=Figure()).collections[0]
    assert len(boxes.get_paths()) == len(study.ibd)
    with pytest.raises(ra.InputError, match="graph=True"):
        ra.export.plot_arg(simulate(MODEL, cases=1, controls=1, seed=seed), ax=Figure())
