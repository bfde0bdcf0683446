"""`retroarg merge`."""

from typing import Annotated

import typer

from allel_retroarg.cli.options import (
    BigwigOption,
    FiguresOption,
    GenesOption,
    GwasOption,
    OutOption,
    QuietOption,
    ThreadsOption,
)
from allel_retroarg.cli.scan import files_of_run, print_summary


def merge(
    runs: Annotated[list[str], typer.Argument(metavar="PREFIX...", help="Each scan's --out, or its run.json.")],
    out: OutOption,
    partial: Annotated[bool, typer.Option("--partial", help="Some contigs are left out on purpose.")] = False,
    genes: GenesOption = None,
    bigwig: BigwigOption = False,
    gwas: GwasOption = False,
    figures: FiguresOption = True,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Join scans of separate contigs, with genome-wide p-values."""
    from allel_retroarg import export
    from allel_retroarg.engine.merge import merge as merge_results
    from allel_retroarg.readers.genes import read_genes

    parts = [export.read_results(run) for run in runs]
    protected = [*(path for run in runs for path in files_of_run(run)), *filter(None, [genes])]
    result = merge_results(parts, names=runs, partial=partial)
    gene_table = read_genes(genes) if genes else None
    written = export.write_results(
        result, out, genes=gene_table, figures=figures, bigwig=bigwig, gwas=gwas, inputs=protected
    )
    if not quiet:
        print_summary(result, out, written)
