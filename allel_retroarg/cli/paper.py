"""`retroarg paper`."""

from typing import Annotated

import typer

from allel_retroarg.cli.options import OutOption, QuietOption, ReplicatesOption, ThreadsOption, option
from allel_retroarg.cli.power import print_power
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.files import check_targets, prefixed


def paper(
    out: OutOption,
    replicates: ReplicatesOption = 100,
    seed: Annotated[int, option("S", "Of the studies and their relabellings.")] = 2007,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Redraw figures 6, 7 and 8 and table 1 of Hartman and Hössjer (2007)."""
    from allel_retroarg.export.power_files import PAPER_ENDINGS, write_reproduction
    from allel_retroarg.simulation import reproduce

    check_targets(prefixed(out, ending) for ending in PAPER_ENDINGS)
    with progress_bar("Simulating", quiet) as report:
        result = reproduce(replicates=replicates, seed=seed, threads=threads, progress=report)
        written = write_reproduction(result, out)
    if quiet:
        return
    typer.echo("Figure 6. The highest score of each study, whose locus is at 0.36:")
    for study, scans in result.curves:
        places = {name: (scan.peaks["top_pos"][0] - 1) / (study.pos[-1] - 1) for name, scan in scans.items()}
        typer.echo("  " + "; ".join(f"{name} at {places[name]:.2f}, p = {scans[name].p_value:.2g}" for name in scans))
    for figure, roc in result.rocs.items():
        typer.echo(f"\nFigure {figure}. ", nl=False)
        print_power(roc)
    typer.echo("\nTable 1. Seconds for one scan, on one thread:")
    for row in result.table.iter_rows(named=True):
        times = f"{row['seconds']:7.3f} here, {row['paper_seconds']:6,.0f} in the paper"
        typer.echo(f"  figure {row['figure']}, {row['method']:<5}{times}")
    typer.echo(f"\nWrote {', '.join(map(str, written))}")
