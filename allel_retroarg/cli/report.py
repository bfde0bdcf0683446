"""`retroarg report`, and the output options that `scan` shares with it."""

from pathlib import Path
from typing import Annotated

import typer

PrefixArgument = Annotated[str, typer.Argument(metavar="PREFIX", help="The --out of an earlier scan.")]
GenesOption = Annotated[
    Path | None, typer.Option("--genes", metavar="FILE", help="Genes to draw under each region: GFF3, GTF or BED.")
]
BigwigOption = Annotated[
    bool, typer.Option("--bigwig", help="Also write the LOD as PREFIX.lod.bw. Needs the extra pybigtools.")
]
GwasOption = Annotated[
    bool, typer.Option("--gwas", help="Also write p-values for IGV: PREFIX.gwas (single markers) and PREFIX.scan.gwas.")
]
FiguresOption = Annotated[bool, typer.Option("--figures/--no-figures", help="Write PREFIX.png and PREFIX.html.")]


def report(
    prefix: PrefixArgument, genes: GenesOption = None, bigwig: BigwigOption = False, gwas: GwasOption = False
) -> None:
    """Redraw the report, figure and tracks from saved results."""
    from allel_retroarg.export import redraw
    from allel_retroarg.readers.genes import read_genes

    frame, inputs = (read_genes(genes), [genes]) if genes else (None, [])
    for path in redraw(prefix, genes=frame, bigwig=bigwig, gwas=gwas, inputs=inputs):
        typer.echo(f"Wrote {path}")
