"""`retroarg plot`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from allel_retroarg.cli.options import GenesOption, PrefixArgument, QuietOption, ThreadsOption, option, print_written
from allel_retroarg.errors import InputError


class Kind(StrEnum):
    """Each is drawn by the function plot_KIND of `export`."""

    overview = "overview"
    region = "region"
    genome = "genome"
    carriers = "carriers"
    qq = "qq"
    relatedness = "relatedness"


def plot(
    prefix: PrefixArgument,
    out: Annotated[Path, option("FILE", "The figure to write: .png, .pdf or .svg.", "--out", "-o")],
    kind: Annotated[
        Kind | None,
        typer.Option(help="What to draw. By default a region if one or a peak is given, else the overview."),
    ] = None,
    region: Annotated[str | None, typer.Option(metavar="CHR[:A-B]", help="The contig or stretch to show.")] = None,
    peak: Annotated[int | None, typer.Option(metavar="N", help="The peak to centre on; 1 is the highest.")] = None,
    genes: GenesOption = None,
    markers: Annotated[
        bool | None, typer.Option("--markers/--no-markers", help="Show the single-marker tests. On by default.")
    ] = None,
    carriers: Annotated[
        bool | None, typer.Option("--carriers/--no-carriers", help="Stack the carriers under a region. On with --peak.")
    ] = None,
    dpi: Annotated[int, typer.Option(metavar="N", help="Dots per inch of a PNG.")] = 300,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Draw a region, the genome, the carriers, relatedness or a QQ plot from saved results."""
    from inspect import signature

    from allel_retroarg import export
    from allel_retroarg.export.summary import input_paths
    from allel_retroarg.readers.genes import read_genes

    kind = kind or (Kind.overview if region is None and peak is None and not carriers else Kind.region)
    if carriers is None and kind is Kind.region:
        carriers = peak is not None
    draw = getattr(export, f"plot_{kind}")
    given = {"region": region, "peak": peak, "genes": genes, "markers": markers, "carriers": carriers}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    for name in options:
        if name not in signature(draw).parameters:
            raise InputError(f"--{name} does not apply to --kind {kind}. Leave it out, or use --kind region.")

    result = export.read_results(prefix)
    if genes:
        options["genes"] = read_genes(genes)
    inputs = input_paths(result, [genes] if genes else [])
    export.write_figure(partial(draw, result, **options), out, dpi=dpi, inputs=inputs)
    print_written([out], quiet)
