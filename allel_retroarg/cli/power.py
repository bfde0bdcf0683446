"""`retroarg power`."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from allel_retroarg.cli.design import DEFAULT_CASES, Design
from allel_retroarg.cli.inputs import with_inputs
from allel_retroarg.cli.options import (
    OptionalOut,
    PermutationsOption,
    QuietOption,
    ReplicatesOption,
    SeedOption,
    ThreadsOption,
    WindowOption,
    numbers,
    option,
    print_written,
)
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.errors import InputError
from allel_retroarg.files import check_targets, prefixed

if TYPE_CHECKING:
    from allel_retroarg.simulation import Power, SampleSize


@with_inputs
def power(
    design: Design,
    cases: Annotated[str | None, option("N,N", "One or more numbers of cases. Default: 500.")] = None,
    controls: Annotated[str | None, option("N,N", "Default: as many as cases.")] = None,
    people: Annotated[str | None, option("N,N", "Random samples instead, as for a quantitative trait.")] = None,
    target_power: Annotated[float | None, option("POWER", "Find the size that each method needs for this.")] = None,
    controls_per_case: Annotated[float | None, option("RATIO", "With --target-power. Default: 1.")] = None,
    most_people: Annotated[int | None, option("N", "Where --target-power gives up. Default: 50,000.")] = None,
    methods: Annotated[
        str, option("A,B", "Of founder, clod, lod, plod, single_marker and golden.", "--methods", "--method")
    ] = "founder,single_marker,golden",
    alpha: Annotated[float, option("LEVEL", "The region-wide significance level.")] = 0.05,
    replicates: ReplicatesOption = 100,
    permutations: PermutationsOption = 1000,
    window: WindowOption = None,
    phased: Annotated[bool, typer.Option("--phased", help="Let the methods see the true phase.")] = False,
    oracle: Annotated[bool, typer.Option("--oracle", help="Give them the true model and frequencies.")] = False,
    seed: SeedOption = None,
    threads: ThreadsOption = None,
    out: OptionalOut = None,
    quiet: QuietOption = False,
) -> None:
    """Estimate the power of a planned study, or the size that it needs, by simulation."""
    from allel_retroarg import simulation
    from allel_retroarg.methods.windows import WINDOW_METHODS
    from allel_retroarg.simulation.study import choose_seed
    from allel_retroarg.simulation.trials import Trial

    if out is not None:
        from allel_retroarg.export.power_files import POWER_ENDINGS, write_power

        check_targets([prefixed(out, ending) for ending in POWER_ENDINGS], design.paths())
    names = list(dict.fromkeys(name.strip().lower().replace("-", "_") for name in methods.split(",")))
    Trial(names, permutations, window)  # a search for one method must not end in the refusal of the next
    listed = {"cases": cases, "controls": controls, "people": people}
    sizes = {name: _sizes(name, text) for name, text in listed.items() if text is not None}
    search = {"controls_per_case": controls_per_case, "most_people": most_people}
    search = {name: value for name, value in search.items() if value is not None}
    if target_power is None and search:
        raise InputError(f"--{min(search).replace('_', '-')} belongs to a search for the size. Add --target-power.")
    if target_power is not None and sizes:
        raise InputError(f"--target-power finds the size, so --{min(sizes)} cannot be given. Leave one out.")

    model, options = design.model(), design.keywords()
    options |= {"alpha": alpha, "replicates": replicates, "permutations": permutations, "seed": choose_seed(seed)}
    options |= {"phased": phased, "oracle": oracle, "threads": threads}
    needed: list[SampleSize] = []
    with progress_bar("Simulating", quiet) as options["progress"]:
        if target_power is None:
            options |= sizes if people else {"cases": DEFAULT_CASES} | sizes
            result = simulation.power(model, methods=names, window=window, **options)
        else:
            import polars as pl

            for name in names:
                own: dict[str, Any] = search | {"window": window if name in WINDOW_METHODS else None}
                needed.append(simulation.sample_size(model, target_power, method=name, **own, **options))
            result = replace(needed[0].power, studies=pl.concat(size.power.studies for size in needed))
    written = [] if out is None else write_power(result, out, inputs=design.paths())
    if quiet and written:
        return
    print_power(result)
    for size in needed:
        split = "" if size.cases is None else f": {size.cases:,} cases and {size.controls:,} controls"
        interval = f"95% interval {size.people_low:,}-{size.people_high:,}"
        typer.echo(f"For power {size.target:g}, {size.method} needs {size.people:,} people ({interval}){split}.")
    print_written(written)


def _sizes(name: str, text: str) -> list[float]:
    if re.search(r"\b\d,\d{3}\b|,0\d\d\b", text):
        raise InputError(f"--{name}: commas separate sizes, so write {text!r} without a thousands separator.")
    return numbers(name, text)


def print_power(result: "Power") -> None:
    """Show the power of each method at each size."""
    typer.echo(f"Power at a region-wide level of {result.alpha:g}, with seed {result.seed}:")
    typer.echo(f"  {'method':<14}{'people':>8}{'cases':>8}{'studies':>9}{'power':>7}  95% interval  median error, kb")
    for row in result.table.iter_rows(named=True):
        cases = "" if row["cases"] is None else f"{row['cases']:,}"
        error = "" if row["median_error"] is None else f"{row['median_error'] / 1000:,.0f}"
        sizes = f"{row['people']:>8,}{cases:>8}{row['replicates']:>9,}"
        estimate = f"{row['power']:>7.2f}{row['power_low']:>9.2f}-{row['power_high']:.2f}"
        typer.echo(f"  {row['method']:<14}{sizes}{estimate}{error:>18}".rstrip())
