"""`retroarg twins`: variance components from twin tables or a file of pairs."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from allel_retroarg.cli.options import OptionalOut, QuietOption, ThreadsOption, numbers, option, print_written
from allel_retroarg.errors import InputError
from allel_retroarg.files import write_files

if TYPE_CHECKING:
    import polars as pl

    from allel_retroarg.ascertainment import Fit
    from allel_retroarg.readers.sheets.twins import TwinSheet

_COMPONENTS = ("A", "C", "D", "E", "h2", "c2", "d2", "e2")
_SHARED = {"prevalence", "thresholds", "ascertainment", "pi", "above", "below", "nonnegative"}
_FLAGS = {"nonnegative": "--allow-negative", "ordinal": "--ordinal or --continuous"}


def twins(
    file: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A row for each pair, or each cell.")] = None,
    mz: Annotated[str | None, option("TABLE", 'As "329 83; 95 83", unaffected first; -1 if not ascertained.')] = None,
    dz: Annotated[str | None, option("TABLE", "The same for DZ pairs. Rows are twin 1.")] = None,
    model: Annotated[str, option("M", "ACE, ADE, AE, CE or E.", "--model")] = "ACE",
    prevalence: Annotated[str | None, option("K", "In the population; or K,K above each threshold.")] = None,
    thresholds: Annotated[str | None, option("T,T", "Their values, or shared (the default) or per_twin.")] = None,
    ascertainment: Annotated[
        str | None, option("HOW", "complete, single, incomplete, twin1, both or none. Default: as the -1 cells say.")
    ] = None,
    pi: Annotated[float | None, option("P", "The chance that an affected twin is a proband.")] = None,
    above: Annotated[float | None, option("X", "A twin is affected, or a screen positive, above this.")] = None,
    below: Annotated[float | None, option("X", "A twin is affected below this.")] = None,
    trait: Annotated[str | None, option("A,B", "The twins' columns, or their stem: bmi for bmi1 and bmi2.")] = None,
    zygosity: Annotated[str | None, option("COLUMN", "Of MZ and DZ. Default: zygosity.")] = None,
    ordinal: Annotated[
        bool | None, typer.Option("--ordinal/--continuous", help="Default: ordinal with at most ten whole values.")
    ] = None,
    covariates: Annotated[str | None, option("A,B", "Columns or stems that shift the mean.")] = None,
    frequency: Annotated[str | None, option("COLUMN", "Of counts. Default: count, freq or n, if there is one.")] = None,
    weight: Annotated[str | None, option("COLUMN", "Of inverse sampling probabilities.")] = None,
    missing: Annotated[str | None, option("A,B", "Codes for a missing value, in place of -9.")] = None,
    mean: Annotated[float | None, option("X", "The population's, for a continuous trait.")] = None,
    variance: Annotated[float | None, option("V", "The population's, for a continuous trait.")] = None,
    screen: Annotated[str | None, option("A,B", "The columns of a screen; --trait is then the examination.")] = None,
    undersampling: Annotated[float | None, option("Q", "The share of screen-negative pairs in the file.")] = None,
    allow_negative: Annotated[bool, typer.Option("--allow-negative", help="Let A, C and D go below 0.")] = False,
    intervals: Annotated[str | None, option("A,B", "Estimates to profile, all or none. Default: components.")] = None,
    level: Annotated[float, option("P", "The intervals' coverage.")] = 0.95,
    out: OptionalOut = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Fit ACE and its relatives to twins, corrected for how they were ascertained."""
    from allel_retroarg.ascertainment import fit_twins
    from allel_retroarg.export.tables import format_table
    from allel_retroarg.readers.options import names
    from allel_retroarg.readers.sheets.twins import TwinSheet, parse_counts

    given: dict[str, Any] = {"ascertainment": ascertainment and ascertainment.lower(), "pi": pi}
    given |= {"above": above, "below": below, "nonnegative": False if allow_negative else None}
    given |= {"prevalence": None if prevalence is None else _shares(prevalence), "thresholds": _thresholds(thresholds)}
    given |= {"trait": trait, "zygosity": zygosity, "ordinal": ordinal, "covariates": covariates, "missing": missing}
    given |= {"frequency": frequency, "weight": weight, "mean": mean, "variance": variance}
    given |= {"screen": screen, "undersampling": undersampling}
    given = {name: value for name, value in given.items() if value is not None}
    if (mz is None, dz is None) != (file is not None,) * 2:
        raise InputError('Give a FILE, or both tables, as in --mz "329 83; 95 83" --dz "201 94; 82 63".')
    if not 0 < level < 1:
        raise InputError(f"--level is between 0 and 1, such as 0.95, not {level:g}.")

    run: Callable[..., Fit]
    if file is None:
        _refuse(set(given) - _SHARED, "describes a FILE, not tables")
        run = partial(fit_twins, parse_counts(mz or "", "--mz"), parse_counts(dz or "", "--dz"), **given)
        fit, note = run(model=model), ""
    else:
        sheet = TwinSheet(file, given.pop("zygosity", None), names(given.pop("missing")) if missing else None)
        run, note = _from_sheet(sheet, given)
        try:
            fit = run(model=model)
        except InputError as error:
            raise sheet.locate(error) from None
    estimates, tests = _estimates(fit, names(intervals), level), _tests(fit, run, weight is not None)
    files = {"estimates.tsv": format_table(estimates), "tests.tsv": format_table(tests)}
    written = [] if out is None else write_files(out, files, [file] if file else [])
    if not (quiet and written):
        _print(fit, note, estimates, tests, level)
        print_written(written)


def _shares(text: str) -> list[float]:
    return [value / (100 if "%" in text else 1) for value in numbers("prevalence", text.replace("%", ""))]


def _thresholds(text: str | None) -> str | list[float] | None:
    word = text and text.lower().replace("-", "_")
    return word if text is None or word in ("shared", "per_twin") else numbers("thresholds", text)


def _refuse(options: set[str], reason: str) -> None:
    if options:
        raise InputError(f"{_FLAGS.get(min(options), f'--{min(options)}')} {reason}. Leave it out.")


def _from_sheet(sheet: "TwinSheet", given: dict[str, Any]) -> tuple[Callable[..., "Fit"], str]:
    """A function that fits a model to the sheet, and a sentence on the columns that it uses."""
    from allel_retroarg.ascertainment import fit_pairs, fit_screened
    from allel_retroarg.readers.options import names

    def pair(option: str) -> Any:
        parts = names(given.pop(option, None))
        return sheet.trait(parts[0] if len(parts) == 1 else parts or None)

    run: Callable[..., Fit]
    if "screen" in given:
        allowed = {"screen", "trait", "undersampling", "above", "frequency", "ordinal"}
        _refuse(set(given) - allowed, "cannot be used with --screen")
        given |= {"screen": pair("screen"), "ordinal": (None, given.get("ordinal"))}
        given["exam"] = trait = pair("trait")
        run = fit_screened
    else:
        _refuse(set(given) & {"undersampling"}, "needs --screen")
        given["covariates"] = [stem for name in names(given.get("covariates")) for stem in sheet.covariates(name)]
        given["weight"] = sheet.numbers(given.get("weight"))
        given["trait"] = trait = pair("trait")
        run = fit_pairs
    given["frequency"] = counts = sheet.frequency(given.get("frequency"))
    note = f"Trait: {' and '.join(trait)}." + (f" Counts: {counts}." if counts else "")
    note += f" Not used: {', '.join(sheet.unused)}." if sheet.unused else ""
    return partial(run, sheet.data, zygosity=sheet.zygosity, **given), note


def _estimates(fit: "Fit", wanted: Sequence[str], level: float) -> "pl.DataFrame":
    import polars as pl

    if not wanted:
        wanted = [name for name in fit.estimates if name.partition("_")[0] in _COMPONENTS]
    if list(wanted) == ["none"]:
        return fit.table.with_columns(lower=pl.lit(None, pl.Float64), upper=pl.lit(None, pl.Float64))
    limits = fit.intervals(None if list(wanted) == ["all"] else list(dict.fromkeys(wanted)), level)
    return fit.table.join(limits.drop("estimate", "se"), on="parameter", how="left", maintain_order="left")


def _tests(fit: "Fit", run: Callable[..., "Fit"], weighted: bool) -> "pl.DataFrame":
    """Each model that drops components from the fit, apart from DE: dominance does not arise without A."""
    familial = "" if weighted else fit.model.removesuffix("E")
    models = ["".join(kept) + "E" for size in reversed(range(len(familial))) for kept in combinations(familial, size)]
    simpler = (run(model=name, allow_unidentified=True) for name in models if name != "DE")
    return fit.compare(*(other for other in simpler if other.identified))


def _print(fit: "Fit", note: str, estimates: "pl.DataFrame", tests: "pl.DataFrame", level: float) -> None:
    def shown(value: float | None) -> str:
        return "" if value is None else f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e6 else f"{value:.3g}"

    kind = "Continuous" if {"V", "var_exam"} & set(fit.estimates) else "Liability-threshold"
    lines = [note] * bool(note)
    lines.append(
        f"{kind} {fit.model} model of {fit.families:,.10g} pairs: -2lnL {fit.minus2lnl:.4f}, AIC {fit.aic:.4f}"
    )
    if fit.tabular:
        g2, df, p_value = fit.goodness_of_fit().row(0)
        lines += [f"Goodness of fit: G2 {g2:.3f} on {df} df, p = {p_value:.3g}"] if df > 0 else []
    width = max(len(name) for name in ["parameter", *fit.estimates])
    lines += ["", f"{'parameter':<{width}}{'estimate':>12}{'se':>12}{f'{100 * level:g}% lower':>12}{'upper':>12}"]
    for name, *values in estimates.iter_rows():
        lines.append(f"{name:<{width}}" + "".join(f" {shown(value):>11}" for value in values))
    if fit.at_bound and not estimates["se"].count():
        lines.append(f"On a bound: {', '.join(fit.at_bound)}. Standard errors do not hold there; intervals do.")
    if len(tests):
        lines += ["", f"{'model':<6}{'-2lnL':>15}{'AIC':>15}{'chi2':>12}{'df':>4}{'p':>11}"]
    for name, _, minus2lnl, aic, chi2, df, p_value, _ in tests.iter_rows():
        lines.append(f"{name:<6}{minus2lnl:>15.4f}{aic:>15.4f}{chi2:>12.3f}{df:>4}{p_value:>11.3g}")
    typer.echo("\n".join(line.rstrip() for line in lines))
