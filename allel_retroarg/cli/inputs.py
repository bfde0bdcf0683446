"""The reader's options, as the commands that read genotypes take them."""

import inspect
from collections.abc import Callable
from dataclasses import MISSING, Field, dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_type_hints

from typer import Argument, Option

from allel_retroarg.errors import InputError
from allel_retroarg.readers.options import Options, flag, is_path, names


@dataclass(frozen=True)
class Inputs(Options):
    """The arguments of `read_study`, under their own names."""

    genotypes: Annotated[
        list[str],
        Argument(metavar="GENOTYPES", help="A VCF, BCF, .bed, .pgen, .bgen, .ped or Zarr store, or one a chromosome."),
    ]
    no_kinship: Annotated[bool, Option("--no-kinship", help="Take the samples as unrelated: plain shuffles.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.no_kinship and is_path(self.kinship):
            raise InputError("--kinship and --no-kinship contradict each other. Leave one out.")
        object.__setattr__(self, "trait", names(",".join(self.trait)))
        object.__setattr__(self, "kinship", not self.no_kinship and self.kinship)

    @property
    def options(self) -> dict[str, Any]:
        """The options that were given, as JSON values."""
        given = {name: ",".join(v) if isinstance(v, tuple) else v for name, v in self.marked("help").items()}
        return {"genotypes": self.genotypes, **given}

    def paths(self) -> list[Path]:
        """Every file that may be read, the companions of PLINK's files included."""
        from allel_retroarg.readers.genotypes.formats import genotype_paths
        from allel_retroarg.readers.paths import expand_paths

        others = [source for source in (self.kinship, self.panel) if is_path(source)]
        paths = [path for source in (self.genotypes, *others) for path in genotype_paths(source)]
        return [*paths, *(expand_paths(self.map, "--map") if self.map else ()), *map(Path, self.files.values())]

    def read(self, work_dir: Path | None = None, progress: Callable[[int], None] | None = None) -> Any:
        """A Study, or Studies for several traits."""
        from allel_retroarg.readers.study import read_study

        return read_study(**self.options, work_dir=work_dir, progress=progress)


def _parameter(option: Field[Any], annotation: Any) -> inspect.Parameter:
    """A field of a dataclass as Typer takes it: by its own annotation, or by its declaration in Options."""
    default = inspect.Parameter.empty if option.default is MISSING else option.default
    if about := option.metadata:
        spelling = "/".join([flag(option.name), *filter(None, [about.get("negated")])])
        described = Option(spelling, metavar=about["metavar"] or None, help=about["help"], show_default=False)
        optional = about["typed"] | None
        annotation, default = Annotated[optional, described], None
    return inspect.Parameter(option.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def with_inputs(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter by the fields of its type, a dataclass of options such as Inputs."""
    first, *own = inspect.signature(command, eval_str=True).parameters.values()
    hints = get_type_hints(first.annotation, include_extras=True)
    shared = [_parameter(option, hints[option.name]) for option in fields(first.annotation)]
    parameters = [*shared, *(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own)]

    @wraps(command)
    def run(**given: Any) -> None:
        command(first.annotation(**{parameter.name: given.pop(parameter.name) for parameter in shared}), **given)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
