"""The 49 reference fits as calls of the public functions."""

import json
from functools import cache, partial
from pathlib import Path

import polars as pl

from allel_retroarg import ascertainment as asc

REFERENCE = Path(__file__).parent / "reference"
EXPECTED = json.loads((REFERENCE / "expected.json").read_text())
CASES = EXPECTED["cases"]
TOLERANCES = EXPECTED["tolerances"]


@cache
def load(name):
    return pl.read_csv(REFERENCE / name)


def our_name(name):
    return {"cov_xy": "cov_x_y"}.get(name, name)


def call(case):
    """A function of no arguments that makes the case's fit from data that are already in memory."""
    given = case["inputs"]
    kind = given["kind"]
    if kind == "table":
        return partial(
            asc.fit_twins,
            given["mz"],
            given["dz"],
            given["model"],
            thresholds={"single": "shared", "per_twin": "per_twin"}.get(given["thresholds"])
            or given["fixed_thresholds"],
            ascertainment=given["ascertainment"],
            pi=given.get("pi"),
            nonnegative=given["nonnegative_components"],
            allow_unidentified=not case["identified"],
        )
    data = load(given["file"])
    if kind == "continuous":
        options = {"nonnegative": given["nonnegative_components"], "covariates": ["age"] * given["age_in_mean"]}
        if "corrected_for_twin1_above" in given:
            options |= {"ascertainment": "twin1", "above": given["corrected_for_twin1_above"]}
        if given["mean0_variance1_fixed"]:
            options |= {"mean": 0, "variance": 1}
        return partial(asc.fit_pairs, data, given["columns"], given["model"], **options)
    if kind == "univariate":
        selection = asc.Selection({"x": given["cut"]}, [0, 1]) if given["corrected"] else None
        return partial(asc.fit_normal, data, "x", selection=selection)
    if kind == "fiml":
        return partial(asc.fit_normal, data.select(x="x", y=given["columns"][1]))
    return partial(asc.fit_mixture, data, "x", equal_variance=given["equal_variance"])


def differences(case):
    """The largest difference from OpenMx in each of the things that the reference gives a tolerance for."""
    fit, theirs = call(case)(), case["openmx"]
    estimates = {our_name(name): value for name, value in theirs["estimates"].items()}
    found = {"minus2lnL": abs(fit.minus2lnl - theirs["minus2lnL"])}
    found["minus2lnL_at_openmx_estimates"] = abs(fit.minus2lnl_at(estimates) - theirs["minus2lnL"])
    if not case["identified"]:
        return fit, found
    derived = {name: value for name, value in theirs.get("derived", {}).items() if name in fit.estimates}
    found["estimates"] = max(abs(fit.estimates[name] - value) for name, value in (estimates | derived).items())
    if theirs["se"]:
        found["se_relative"] = max(
            abs(fit.standard_errors[our_name(name)] / se - 1) for name, se in theirs["se"].items()
        )
    if theirs.get("profile95"):
        ours = fit.intervals(list(theirs["profile95"])).select("lower", "upper").to_numpy()
        found["profile95"] = abs(ours - list(theirs["profile95"].values())).max()
    if "against_truth" in theirs:
        test = fit.test({"mean_x": 0, "mean_y": 0, "var_x": 1, "var_y": 1, "cov_x_y": 0.5})
        found["lr_chisq"] = abs(test["chi2"].item() - theirs["against_truth"]["lr_chisq"])
    return fit, found
