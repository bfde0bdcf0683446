"""`retroarg scan`."""

import os
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from allel_retroarg.cli.inputs import Inputs, with_inputs
from allel_retroarg.cli.options import (
    BigwigOption,
    FiguresOption,
    GenesOption,
    GwasOption,
    ModeOption,
    OutOption,
    PermutationsOption,
    QuietOption,
    SeedOption,
    ThreadsOption,
    WindowOption,
    option,
)
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.errors import InputError, listing
from allel_retroarg.files import prefixed

if TYPE_CHECKING:
    from allel_retroarg.engine.result import ScanResult
    from allel_retroarg.model.penetrance import Model

_LEFT_TO_CHECK = ("Genotypes", "Kinship", "Calls", "Relatives", "Estimate")  # faults in these are warned of


@with_inputs
def scan(
    inputs: Inputs,
    out: OutOption,
    method: Annotated[str, option("M", "founder, clod, or the published lod and plod.")] = "founder",
    window: WindowOption = None,
    subset_size: Annotated[int | None, option("N", "Samples in each of plod's subsets; pairs by default.")] = None,
    mode: ModeOption = None,
    disease_frequency: Annotated[float | None, option("P", "Model: the mutation's allele frequency.")] = None,
    penetrance: Annotated[str | None, option("A,B,C", "Model: the risks with 0, 1 and 2 copies.")] = None,
    generations: Annotated[float | None, option("G", "Model: the mutation's age.")] = None,
    mutation_probability: Annotated[float | None, option("Q", "Model: that a marker has mutated since.")] = None,
    condition: Annotated[list[str] | None, option("MARKER", "Hold an ID or CONTIG:POS fixed. Repeatable.")] = None,
    condition_peak: Annotated[
        list[str] | None, option("PREFIX[:N]", "Hold the carriers of a saved run's peak N (or 1) fixed. Repeatable.")
    ] = None,
    permutations: PermutationsOption = 1000,
    refine: Annotated[int, option("Q", "The most relabellings for a peak's pointwise p-value.")] = 0,
    fine_map: Annotated[bool, typer.Option(help="Separate signals, and find their intervals and carriers.")] = True,
    seed: SeedOption = None,
    threads: ThreadsOption = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run on this Dask scheduler's workers.")] = None,
    checkpoint: Annotated[bool, typer.Option(help="Keep finished chunks in PREFIX.checkpoint until the end.")] = True,
    genes: GenesOption = None,
    bigwig: BigwigOption = False,
    gwas: GwasOption = False,
    figures: FiguresOption = True,
    quiet: QuietOption = False,
) -> None:
    """Scan genotypes for founder mutations. Run it again after an interruption, and it resumes."""
    from allel_retroarg import export
    from allel_retroarg.engine.options import check_options
    from allel_retroarg.methods.choose import check_method
    from allel_retroarg.readers.genes import read_genes
    from allel_retroarg.scan import scan as scan_study

    check_method(method, window)
    threads = check_options(permutations, refine, seed, threads)
    model = _model(disease_frequency, penetrance, generations, mutation_probability, mode)
    earlier = [_saved_peak(name) for name in condition_peak or ()]
    protected = [*inputs.paths(), *filter(None, [genes]), *(p for run, _ in earlier for p in files_of_run(run))]
    formats = {"figures": figures, "bigwig": bigwig, "gwas": gwas}
    export.check_outputs(out, protected, **formats)
    conditions = [*(condition or ()), *(export.read_results(run).copies(peak) for run, peak in earlier)]
    gene_table = read_genes(genes) if genes else None

    # Dask's workers may not see this machine's temporary folder, but they share the one for results.
    shared = next(filter(Path.is_dir, Path(out).expanduser().absolute().parents)) if scheduler else None
    scratch = tempfile.TemporaryDirectory(prefix=".retroarg-", dir=shared) if shared else nullcontext()
    with _checkpoints(out, checkpoint) as folder, scratch as work_dir, progress_bar("Reading", quiet) as report:
        study = inputs.read(
            Path(work_dir) if work_dir else None, lambda markers: report(0, None, f"Reading: {markers:,} markers")
        )
        prefixes = _prefixes(out, study) if isinstance(study, Mapping) else {}
        for prefix in prefixes.values():
            export.check_outputs(prefix, protected, **formats)
        if figures and threads > 1:  # the kernels release the GIL, so matplotlib can load meanwhile
            threading.Thread(target=export.warm_up).start()
        found = scan_study(
            study, method=method, model=model, window=window, subsets=subset_size, condition=conditions or None,
            permutations=permutations, refine=refine, fine_map=fine_map, seed=seed, threads=threads,
            scheduler=scheduler, checkpoint=folder, progress=report,
        )  # fmt: skip
        report(0, None, "Writing")
        summaries = []
        for prefix, result in ({prefixes[name]: found[name] for name in found} if prefixes else {out: found}).items():
            result = replace(result, settings={**result.settings, "inputs": inputs.options})
            written = export.write_results(result, prefix, genes=gene_table, inputs=protected, **formats)
            summaries.append((result, prefix, written))
    for number, summary in enumerate(() if quiet else summaries):
        typer.echo("\n" * (number > 0), nl=False)
        print_summary(*summary)


def _prefixes(out: str, traits: Iterable[str]) -> dict[str, str]:
    """PREFIX.TRAIT for each trait, with what cannot stand in a file's name replaced."""
    prefixes = {name: f"{out}." + re.sub(r"[^\w.+-]", "_", name) for name in traits}
    if len({prefix.casefold() for prefix in prefixes.values()}) < len(prefixes):
        raise InputError(f"The traits {listing(prefixes)} would share the names of their files. Rename one column.")
    return prefixes


def print_summary(result: "ScanResult", prefix: str, written: list[Path]) -> None:
    """Show what was read and found, and where the files are."""
    from allel_retroarg.engine.result import as_text

    audit = () if "parts" in result.audit else result.audit["summary"]  # that of a merged run is long
    typer.echo(as_text(result, [row for row in audit if row[0] not in _LEFT_TO_CHECK]))
    endings = ", ".join(path.name.removeprefix(f"{os.path.basename(prefix)}.") for path in written)
    typer.echo(f"\nWrote {prefix}.*: {endings}")


def files_of_run(name: str) -> list[Path]:
    """A saved run's files, to guard it against an --out, given its prefix or one of the files."""
    from allel_retroarg.export.results import output_paths, prefix_of

    return [Path(name), *output_paths(prefix_of(name), bigwig=True, gwas=True)]


def _model(
    frequency: float | None, risks: str | None, age: float | None, mutation: float | None, mode: str | None
) -> "Model | None":
    from allel_retroarg.model.penetrance import Model

    given: dict[str, Any] = {"penetrance": risks, "generations": age, "mutation_probability": mutation}
    given = {name: value for name, value in given.items() if value is not None}
    if frequency is None:
        if given:
            raise InputError(f"--{next(iter(given)).replace('_', '-')} is part of a model. Add --disease-frequency.")
        return None if mode is None else Model(mode=mode)
    if risks is not None:
        given["penetrance"] = tuple(risks.split(","))
    return Model(frequency, mode=mode, **given)


def _saved_peak(name: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.+):(\d{1,9})", name)
    return (match[1], int(match[2])) if match else (name, 1)


@contextmanager
def _checkpoints(prefix: str, wanted: bool) -> Iterator[Path | None]:
    """Yield the folder for finished chunks. It stays after an interruption or a failure of the machine."""
    from allel_retroarg.engine.checkpoint import remove_checkpoints

    if not wanted:
        yield None
        return
    folder = prefixed(prefix, "checkpoint")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: is a file, where the checkpoints would go. Choose another prefix.")
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    try:
        yield folder
    except InputError:
        for path in made:  # a mistake leaves no empty folder behind, and costs no chunk
            with suppress(OSError):
                path.rmdir()
        raise
    remove_checkpoints(folder)
