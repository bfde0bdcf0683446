"""`retroarg replicate`."""

import logging
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Annotated, Any

import typer

from allel_retroarg.cli.inputs import Inputs, with_inputs
from allel_retroarg.cli.options import OutOption, PermutationsOption, QuietOption, SeedOption, ThreadsOption
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.errors import InputError

if TYPE_CHECKING:
    from allel_retroarg.finemap.replication.saved import Founder

logger = logging.getLogger(__name__)

_MAP_OPTIONS = {"map", "cm_per_mb", "map_units"}
_SHOWN = ("Sheet", "Samples", "Samples dropped", "Trait", "Covariates", "Strata", "X", "Z")


@dataclass(frozen=True)
class _First:
    founder: Annotated[str, typer.Argument(metavar="FOUNDER", help="The file from `retroarg founder`.")]


@dataclass(frozen=True)
class Arguments(Inputs, _First):
    """The founder's file, then the inputs of a scan."""


@with_inputs
def replicate(
    arguments: Arguments,
    out: OutOption,
    no_pheno: Annotated[bool, typer.Option("--no-pheno", help="Only find the carriers; read no phenotype.")] = False,
    permutations: PermutationsOption = 9999,
    seed: SeedOption = None,
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Find a saved founder haplotype's carriers in another cohort, and test it there."""
    from allel_retroarg.export.replication import replication_paths, write_replication
    from allel_retroarg.files import refuse_overwrite
    from allel_retroarg.finemap.replication.replicate import check_permutations
    from allel_retroarg.finemap.replication.replicate import replicate as replicate_founder
    from allel_retroarg.finemap.replication.saved import Founder

    check_permutations(permutations, seed)
    founder = Founder.load(arguments.founder)
    inputs = Inputs(**{field.name: getattr(arguments, field.name) for field in fields(Inputs)})
    protected = [arguments.founder, *map(str, inputs.paths())]
    refuse_overwrite(replication_paths(out), protected)
    if _MAP_OPTIONS & set(inputs.options):
        logger.warning("The map is not used: the founder file holds the one on which its age was estimated.")

    with progress_bar("Reading", quiet) as report:
        cohort = _read(inputs, founder, no_pheno)
        report(0, None, "Phasing and testing")
        result = replicate_founder(founder, cohort, permutations=permutations, seed=seed)
    result = replace(result, settings={**result.settings, "inputs": arguments.options})
    written = write_replication(result, out, inputs=protected)
    if not quiet:
        read = [f"{label:14} {text}" for label, text in result.audit["summary"] if label in _SHOWN]
        typer.echo("\n".join([*read, repr(result), "", *(f"Wrote {path}" for path in written)]))


def _read(inputs: Inputs, founder: "Founder", no_pheno: bool) -> Any:
    """Only the founder's stretch is read, unless the user names regions."""
    from allel_retroarg.finemap.replication.matching import BUILD
    from allel_retroarg.qc.markers import OUTSIDE
    from allel_retroarg.readers.study import read_cohort, read_study

    options = {name: value for name, value in inputs.options.items() if name not in _MAP_OPTIONS}
    options["cm_per_mb"] = 1.0  # unused, but without it the reader would warn that there is no map
    if no_pheno:
        options["kinship"] = False
    if not (inputs.region or inputs.regions_file):
        options["region"] = founder.region
    try:
        return (read_cohort if no_pheno else read_study)(**options)
    except InputError as error:
        where = f"The founder lies within {founder.region}."
        hints = {
            OUTSIDE: f"{where} {BUILD}",
            "has no contig": f"{where} If the file has X as a number, give --species.",
            "Give a sheet with --pheno": "To find carriers without one, give --no-pheno.",
        }
        raise type(error)(
            " ".join([str(error), *(hint for cue, hint in hints.items() if cue in str(error))])
        ) from error
