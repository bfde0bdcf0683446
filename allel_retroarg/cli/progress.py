"""A progress bar on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(description: str, quiet: bool = False) -> Iterator[Callable[..., None]]:
    """Yield `report(done, total, stage=None)`. The bar shows only on a terminal, and goes when the block ends."""
    if quiet or not sys.stderr.isatty():
        yield lambda done, total, stage=None: None
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, refresh_per_second=4) as bar:
        task = bar.add_task(description, total=None)

        def report(done: float, total: float, stage: str | None = None) -> None:
            bar.update(task, completed=done, total=total, description=stage or description)

        yield report
