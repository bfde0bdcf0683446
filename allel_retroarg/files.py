"""All-or-nothing writing of a set of files."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from allel_retroarg.errors import OutputError

PathLike = str | os.PathLike[str]


def refuse_overwrite(targets: Iterable[PathLike], inputs: Iterable[PathLike]) -> None:
    """Raise if a target is one of the inputs, under any name, or is a folder."""
    present = [path for path in inputs if os.path.exists(path)]
    for target in filter(os.path.exists, targets):
        if os.path.isdir(target):
            raise OutputError(f"{target}: is a folder, so a result cannot take its name. Choose another output name.")
        if any(os.path.samefile(target, path) for path in present):
            raise OutputError(f"{target}: is an input and would be overwritten. Choose another output name.")


@contextmanager
def staged(inputs: Iterable[PathLike] = ()) -> Iterator[Callable[[PathLike], Path]]:
    """Yield `stage(target)`, which gives a temporary path with the target's name to write to.

    The files are renamed to their targets together, and only if the block ends without error.
    """
    inputs = list(inputs)
    moves: dict[Path, Path] = {}
    folders: dict[Path, Path] = {}
    current = Path()
    with ExitStack() as cleanup:

        def stage(target: PathLike) -> Path:
            nonlocal current
            current = Path(target)
            refuse_overwrite([current], inputs)
            if current.parent not in folders:
                current.parent.mkdir(parents=True, exist_ok=True)
                scratch = tempfile.TemporaryDirectory(prefix=".retroarg-", dir=current.parent)
                folders[current.parent] = Path(cleanup.enter_context(scratch))
            moves[current] = folders[current.parent] / current.name
            return moves[current]

        try:
            yield stage
            for current, temporary in moves.items():
                temporary.replace(current)
        except OutputError:
            raise
        except OSError as error:
            raise OutputError(
                f"{current}: could not be written ({error.strerror or error}). "
                "Free some space or choose another folder."
            ) from error
