"""`retroarg report`."""

from allel_retroarg.cli.options import (
    BigwigOption,
    GenesOption,
    GwasOption,
    PrefixArgument,
    QuietOption,
    ThreadsOption,
    print_written,
)


def report(
    prefix: PrefixArgument,
    genes: GenesOption = None,
    bigwig: BigwigOption = False,
    gwas: GwasOption = False,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Redraw the report, figure and tracks from saved results."""
    from allel_retroarg.export import redraw
    from allel_retroarg.readers.genes import read_genes

    frame, inputs = (read_genes(genes), [genes]) if genes else (None, [])
    print_written(redraw(prefix, genes=frame, bigwig=bigwig, gwas=gwas, inputs=inputs), quiet)
