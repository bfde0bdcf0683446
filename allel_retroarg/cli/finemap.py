"""`retroarg finemap`."""

from dataclasses import replace
from typing import Annotated

from allel_retroarg.cli.inputs import Inputs, with_inputs
from allel_retroarg.cli.options import (
    FiguresOption,
    GenesOption,
    ModeOption,
    OutOption,
    PermutationsOption,
    QuietOption,
    SeedOption,
    ThreadsOption,
    option,
)
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.errors import InputError


@with_inputs
def finemap(
    inputs: Inputs,
    out: OutOption,
    mode: ModeOption = None,
    condition: Annotated[list[str] | None, option("MARKER", "A known signal to hold fixed; may be repeated.")] = None,
    permutations: PermutationsOption = 0,
    seed: SeedOption = None,
    threads: ThreadsOption = None,
    genes: GenesOption = None,
    figures: FiguresOption = True,
    quiet: QuietOption = False,
) -> None:
    """Locate the signals of one --region and find their carriers, on the same or on denser genotypes."""
    from allel_retroarg import export
    from allel_retroarg.cli.scan import print_summary
    from allel_retroarg.engine.options import check_options
    from allel_retroarg.fine_map import fine_map, with_flanks
    from allel_retroarg.model.contigs import parse_region
    from allel_retroarg.model.penetrance import Model
    from allel_retroarg.readers.genes import read_genes

    regions = inputs.region or [None]
    if len(regions) > 1 or inputs.regions_file or len(inputs.trait) > 1:
        raise InputError("finemap takes one --region and one --trait. Run it once for each.")
    check_options(permutations, 0, seed, threads)
    model, protected = None if mode is None else Model(mode=mode), [*inputs.paths(), *filter(None, [genes])]
    export.check_outputs(out, protected, figures=figures)
    gene_table = read_genes(genes) if genes else None
    wider = ["{}:{}-{}".format(*with_flanks(parse_region(region))) for region in regions if region]
    with progress_bar("Reading", quiet) as report:
        study = replace(inputs, region=wider or None).read()
        report(0, None, "Fine mapping")
        result = fine_map(
            study, regions[0], model=model, condition=condition or None, permutations=permutations, seed=seed,
            threads=threads,
        )  # fmt: skip
        result = replace(result, settings={**result.settings, "inputs": inputs.options})
        written = export.write_results(result, out, genes=gene_table, figures=figures, inputs=protected)
    if not quiet:
        print_summary(result, out, written)
