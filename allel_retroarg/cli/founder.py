"""`retroarg founder`."""

from typing import Annotated

import typer

from allel_retroarg.cli.design import option
from allel_retroarg.cli.report import PrefixArgument
from allel_retroarg.cli.scan import files_of_run


def founder(
    prefix: PrefixArgument,
    out: Annotated[str, option("FILE", "The JSON file to write.", "--out", "-o")],
    peak: Annotated[int, option("N", "The peak's number in PREFIX.peaks.tsv.")] = 1,
) -> None:
    """Save a peak's founder haplotype, for `retroarg replicate`."""
    from allel_retroarg.export import output_paths, read_results
    from allel_retroarg.export.summary import input_paths
    from allel_retroarg.mapping.replication.saved import Founder

    result = read_results(prefix)
    saved = Founder.from_result(result, peak)
    # PREFIX may have been typed as one of the run's files.
    runs = {prefix.removesuffix(path.name[1:]) for path in output_paths("x", bigwig=True, gwas=True)}
    path = saved.save(out, inputs=input_paths(result, [file for run in runs for file in files_of_run(run)]))
    typer.echo(f"{saved!r}\nWrote {path}")
