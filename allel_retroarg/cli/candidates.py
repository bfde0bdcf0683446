"""`retroarg candidates`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from allel_retroarg.cli.options import (
    GenesOption,
    OutOption,
    PrefixArgument,
    QuietOption,
    ThreadsOption,
    option,
    print_written,
)
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.errors import counted

if TYPE_CHECKING:
    import polars as pl

_SHOWN = 10


def candidates(
    prefix: PrefixArgument,
    out: OutOption,
    sequence: Annotated[
        list[str] | None, typer.Argument(metavar="[SEQUENCE]", help="Variants of some of the study's samples.")
    ] = None,
    peak: Annotated[int, option("N", "The peak's number.")] = 1,
    panel: Annotated[str | None, option("FILE", "Sequenced strangers. Alone, it gives a first list.")] = None,
    genes: GenesOption = None,
    figures: Annotated[bool, typer.Option(help="Write PREFIX.candidates.png and PREFIX.candidates.html.")] = True,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Rank the sequenced variants around a peak by their probability of being its mutation."""
    from allel_retroarg.cli.scan import files_of_run
    from allel_retroarg.export.candidates import candidate_paths, write_candidates
    from allel_retroarg.export.results import prefix_of, read_results
    from allel_retroarg.files import check_targets
    from allel_retroarg.finemap.candidates import candidates as rank
    from allel_retroarg.readers.genes import read_genes
    from allel_retroarg.readers.genotypes.formats import genotype_paths

    result = read_results(prefix)
    inputs: list[Path] = [path for source in (sequence, panel) if source for path in genotype_paths(source)]
    inputs += filter(None, [genes])
    check_targets(candidate_paths(out, figures), [*inputs, *files_of_run(prefix)])
    gene_table, name = read_genes(genes) if genes else None, os.path.basename(prefix_of(prefix))
    with progress_bar("Reading", quiet) as report:
        found = rank(result, sequence or None, peak, panel=panel, genes=gene_table)
        report(0, None, "Writing")
        written = write_candidates(
            result, found, out, peak=peak, genes=gene_table, figures=figures, inputs=inputs, name=name
        )
    if not quiet:
        typer.echo(_summary(found))
    print_written(written, quiet)


def _summary(found: "pl.DataFrame") -> str:
    from allel_retroarg.export.prose import candidate_cells

    credible = found.filter("in_credible_set")
    cells = candidate_cells(credible.head(_SHOWN))
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        f"The 95% credible set has {len(credible):,} of {counted(len(found), 'variant')}. "
        f"The mutation is absent from them all with probability {1 - found['probability'].sum():.2f}.\n",
        *("  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)) for row in cells),
        *([f"and {len(credible) - _SHOWN:,} more"] if len(credible) > _SHOWN else []),
    ]
    return "\n".join([*lines, ""])
