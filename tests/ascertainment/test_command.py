"""`retroarg twins` on typed tables and on files as people save them."""

import shlex

import numpy as np
import polars as pl
import pytest

from allel_retroarg.ascertainment import fit_pairs, fit_screened
from allel_retroarg.cli.main import run
from tests.ascertainment.cases import CASES, REFERENCE, load

TABLES = '--mz "329 83; 95 83" --dz "201 94; 82 63"'
COUNTS = (REFERENCE / "neale_tables.csv").read_text()


@pytest.fixture
def twins(tmp_path, monkeypatch, capsys):
    """Runs the command in a scratch folder, with `text` as in.csv. Gives the estimates, or the error's message."""
    monkeypatch.chdir(tmp_path)

    def command(arguments, text=None):
        if text is not None:
            (tmp_path / "in.csv").write_text(text, encoding="utf-8")
        if run(["twins", "--intervals", "none", "--out", "fit", *shlex.split(arguments)]):
            assert not list(tmp_path.glob("fit*"))
            return capsys.readouterr().err
        return dict(pl.read_csv("fit.estimates.tsv", separator="\t").select("parameter", "estimate").iter_rows())

    return command


def matches(estimates, case):
    expected = CASES[case]["openmx"]["estimates"]
    return {name: estimates[name] for name in expected} == pytest.approx(expected, abs=1e-4)


def test_the_printed_report_and_its_files(tmp_path, capsys):
    assert run(["twins", *shlex.split(TABLES), "--out", str(tmp_path / "fit")]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert lines[0] == "Liability-threshold ACE model of 1,030 pairs: -2lnL 2515.0742, AIC 2521.0742"
    assert "A 0.4313 0.1177 0.5385" in lines
    tests = pl.read_csv(tmp_path / "fit.tests.tsv", separator="\t")
    assert tests["model"].to_list() == ["AE", "CE", "E"]
    assert tests["chi2"].to_list() == pytest.approx([0, 6.61605, 47.3383], abs=1e-4)


@pytest.mark.parametrize(
    "mz", ["-1 83; 95 83", "-1,83,95,83", "[[-1, 83], [95, 83]]", "−1\t83\n95\t83\n", "-1 83 / 95 83"]
)
def test_ways_to_type_a_table(twins, mz):
    assert matches(twins(f"--mz '{mz}' --dz '-1 94 82 63' --prevalence 31.3592%"), "2_complete_ACE_fixed")


@pytest.mark.parametrize(
    "text",
    [
        COUNTS,
        "Twin register, 2004\n\n" + COUNTS.replace(",", ";").replace("MZ", "mz").replace("count", "Freq"),
        COUNTS.replace(",", "   ").replace("twin", "Twin_").replace("zygosity", "# ZYG"),
        COUNTS.replace(",0", ",no").replace(",1", ",Yes"),
        COUNTS.replace("DZ,0,0", COUNTS.split()[0] + "\n# the other half\nDZ,0,0"),
        COUNTS.replace("MZ,0,0,329", "MZF,0,0,300\nMZM,0,0,29\nMZ,-9,NA,5"),
    ],
)
def test_ways_to_save_counts(twins, text):
    assert matches(twins("in.csv", text), "1_ACE_single")


def test_unascertained_cells_in_a_file(twins):
    text = COUNTS.replace("329", "-1").replace("201", "-1")
    assert matches(twins("in.csv --thresholds 0.48569", text), "2_complete_ACE_fixed")


def test_raw_continuous_files(twins):
    assert matches(twins(f"'{REFERENCE}/australian_bmi.csv' --covariates age --model ade"), "6_ADE")
    selected = f"'{REFERENCE}/selected_pairs.csv' --ascertainment twin1 --above 0.5 --mean 0 --variance 1"
    assert matches(twins(selected), "4_pairs_corrected_known_moments")


def test_a_covariate_in_words_for_each_twin(twins):
    male = np.random.default_rng(0).integers(2, size=(2, 300))
    data = load("australian_bmi.csv").gather_every(6)[:300].with_columns(sex1=male[0], sex2=male[1])
    text = data.with_columns(pl.col("sex1", "sex2").replace_strict({0: "F", 1: "M"})).write_csv()
    expected = fit_pairs(data, "bmi", covariates=["sex"]).estimates["b_sex"]
    assert twins("in.csv --covariates sex", text)["b_sex_m"] == pytest.approx(expected, abs=1e-6)


def test_screen_and_examination(twins):
    data = load("australian_bmi.csv").drop_nulls()
    noise = np.random.default_rng(1).normal(size=(2, len(data)))
    data = data.with_columns(s1=pl.col("bmi1") + noise[0] > 22, s2=pl.col("bmi2") + noise[1] > 22)
    expected = fit_screened(data, "s", "bmi", "AE", undersampling=0.5).estimates
    assert twins("in.csv --screen s --undersampling 0.5 --model AE", data.write_csv()) == pytest.approx(
        expected, abs=1e-6
    )


@pytest.mark.parametrize(
    ("arguments", "text", "message"),
    [
        ("", None, "Give a FILE, or both tables"),
        ("--mz '1 2 3 4'", None, "Give a FILE, or both tables"),
        (f"in.csv {TABLES}", COUNTS, "Give a FILE, or both tables"),
        ("--mz '1,329 83; 95 83' --dz '1 2 3 4'", None, "--mz: '1,329 83; 95 83' is not a square table"),
        ("--mz '1 2 3 4' --dz '1 2 3 x'", None, "--dz: '1 2 3 x' holds something"),
        ("--mz '-1 83 95 83' --dz '-1 94 82 63'", None, "supply the prevalence"),
        (f"{TABLES} --model ACDE", None, "cannot identify A, C and D"),
        (f"{TABLES} --covariates age", None, "--covariates describes a FILE"),
        (f"{TABLES} --intervals h3", None, "has no 'h3'"),
        ("absent.csv", None, "absent.csv"),
        ("in.csv", COUNTS.replace("zygosity", "group"), "--zygosity"),
        ("in.csv", COUNTS.replace("count", "total"), "Name the column of counts"),
        ("in.csv", COUNTS.replace("DZ,1,0", "XX,1,0"), "in.csv, line 7: zygosity is 'XX'"),
        ("in.csv", COUNTS.replace("95", "9S"), "in.csv, line 3: count is '9S'"),
        ("in.csv", COUNTS.replace("95", "1,095"), "in.csv, line 3: has 5 cells"),
        ("in.csv", COUNTS.replace("twin2", "cotwin"), "--trait FIRST,SECOND"),
        ("in.csv --ascertainment complete", COUNTS, "in.csv, line 2: the ascertainment could not"),
        ("in.csv --undersampling 0.1", COUNTS, "needs --screen"),
    ],
)
def test_mistakes_get_one_message_and_no_output(twins, arguments, text, message):
    error = twins(arguments, text)
    assert message in error
    assert error.count("\n") == 1
