"""`retroarg founder`."""

from typing import Annotated

import typer

from allel_retroarg.cli.options import PrefixArgument, QuietOption, ThreadsOption, option
from allel_retroarg.cli.scan import files_of_run


def founder(
    prefix: PrefixArgument,
    out: Annotated[str, option("FILE", "The JSON file to write.", "--out", "-o")],
    peak: Annotated[int, option("N", "The peak's number in PREFIX.peaks.tsv.")] = 1,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Save a peak's founder haplotype, for `retroarg replicate`."""
    from allel_retroarg.export import read_results
    from allel_retroarg.export.summary import input_paths
    from allel_retroarg.finemap.replication.saved import Founder

    result = read_results(prefix)
    saved = Founder.from_result(result, peak)
    path = saved.save(out, inputs=input_paths(result, files_of_run(prefix)))
    if not quiet:
        typer.echo(f"{saved!r}\nWrote {path}")
