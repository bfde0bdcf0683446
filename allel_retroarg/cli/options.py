"""The options that several commands share, each declared once."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from allel_retroarg.errors import InputError, whole_number


def option(metavar: str, text: str, *names: str) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=text)


def _limit_polars(threads: int | None) -> int | None:
    """Polars reads its number of threads as it loads."""
    if threads is not None and "polars" not in sys.modules:
        os.environ.setdefault("POLARS_MAX_THREADS", str(whole_number("threads", threads, 1)))
    return threads


PrefixArgument = Annotated[str, typer.Argument(metavar="PREFIX", help="The --out of an earlier scan.")]
OutOption = Annotated[str, option("PREFIX", "Results are written as PREFIX.*.", "--out", "-o")]
OptionalOut = Annotated[str | None, option("PREFIX", "Also write the results as PREFIX.*.", "--out", "-o")]
QuietOption = Annotated[bool, typer.Option("--quiet", "-q", help="Show no progress, and nothing that the files hold.")]
ThreadsOption = Annotated[
    int | None, typer.Option(metavar="N", help="The most cores to use; by default, all.", callback=_limit_polars)
]
SeedOption = Annotated[int | None, option("S", "By default chosen and recorded.")]
PermutationsOption = Annotated[int, option("Q", "Relabellings behind the p-values.")]
ModeOption = Annotated[str | None, option("MODE", "additive, dominant or recessive, if it is known.", "--mode")]
WindowOption = Annotated[int | None, option("L", "Markers in the window of clod, lod and plod.")]
ReplicatesOption = Annotated[int, option("N", "Studies simulated for each estimate of power.")]
GenesOption = Annotated[Path | None, option("FILE", "Genes to draw under each region: GFF3, GTF or BED.", "--genes")]
BigwigOption = Annotated[
    bool, typer.Option("--bigwig", help="Also write the LOD as PREFIX.lod.bw. Needs the extra pybigtools.")
]
GwasOption = Annotated[
    bool, typer.Option("--gwas", help="Also write p-values for IGV: PREFIX.gwas (single markers) and PREFIX.scan.gwas.")
]
FiguresOption = Annotated[bool, typer.Option("--figures/--no-figures", help="Write PREFIX.png and PREFIX.html.")]


def numbers(name: str, text: str) -> list[float]:
    """The numbers of a list with commas."""
    try:
        return [float(part) for part in text.split(",")]
    except ValueError as error:
        raise InputError(f"--{name}: {text!r} is not a number. See --help.") from error


def print_written(paths: list[Path], quiet: bool = False) -> None:
    """Name the files that a command wrote."""
    if paths and not quiet:
        typer.echo(f"Wrote {', '.join(map(str, paths))}")
