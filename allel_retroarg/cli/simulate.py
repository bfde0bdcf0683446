"""`retroarg simulate`."""

import shlex
from typing import Annotated, Any

import typer

from allel_retroarg.cli.design import DEFAULT_CASES, Design
from allel_retroarg.cli.inputs import with_inputs
from allel_retroarg.cli.options import OutOption, QuietOption, SeedOption, ThreadsOption, option, print_written
from allel_retroarg.files import check_targets


@with_inputs
def simulate(
    design: Design,
    out: OutOption,
    cases: Annotated[int | None, option("N", "Default: 500.")] = None,
    controls: Annotated[int | None, option("N", "Default: as many as cases.")] = None,
    people: Annotated[int | None, option("N", "A random sample instead, as for a quantitative trait.")] = None,
    seed: SeedOption = None,
    phased: Annotated[bool, typer.Option("--phased", help="Write the true phase in the VCF.")] = False,
    ibd: Annotated[bool, typer.Option("--ibd", help="Also write the IBD regions, PREFIX.ibd.tsv.")] = False,
    trees: Annotated[bool, typer.Option("--trees", help="Also write a tskit tree sequence, PREFIX.trees.")] = False,
    figure: Annotated[bool, typer.Option("--figure", help="Also draw a small study's ARG, PREFIX.arg.png.")] = False,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Simulate a case-control study by the retrospective ARG, as files that scan reads."""
    from allel_retroarg import simulation
    from allel_retroarg.export.simulated import simulation_paths, write_simulation

    model, extras = design.model(), {"ibd": ibd, "trees": trees, "figure": figure}
    paths = simulation_paths(out, **extras)
    check_targets(paths.values(), design.paths())
    if people is None:
        cases = DEFAULT_CASES if cases is None else cases
        controls = cases if controls is None else controls
    sizes: dict[str, Any] = {"cases": cases, "controls": controls, "people": people}
    study = simulation.simulate(model, **design.keywords() | sizes, graph=figure, seed=seed)
    written = write_simulation(study, out, phased=phased, inputs=design.paths(), **extras)
    if quiet:
        return
    chrom = study.markers.chrom
    who = f"{people:,} people" if people else f"{cases:,} cases and {controls:,} controls"
    where = f"{len(study.pos):,} markers on {chrom}:{study.pos[0]:,}-{study.pos[-1]:,}"
    typer.echo(f"Simulated {who} at {where} ({study.cm[-1] - study.cm[0]:.3g} cM), with seed {study.seed}.")
    carriers = f"{(study.copies > 0).sum():,} people carry the mutation, at {chrom}:{study.locus or 0:,}."
    typer.echo("There is no disease locus." if study.locus is None else carriers)
    print_written(written)
    vcf, sheet, genetic_map = (str(paths[ending]) for ending in ("vcf.gz", "pheno.tsv", "map"))
    command = ["retroarg", "scan", vcf, "--pheno", sheet, "--map", genetic_map, "--out", vcf.removesuffix(".vcf.gz")]
    typer.echo(f"To scan it: {shlex.join(command)}")
