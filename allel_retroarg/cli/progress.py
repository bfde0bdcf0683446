"""A progress bar on stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(description: str, quiet: bool = False) -> Iterator[Callable[..., None]]:
    """Yield `report(done, total or None, stage=None)`. The bar shows only on a terminal, and goes at the end."""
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
        bar.add_task(description, total=None)

        def report(done: float, total: float | None, stage: str | None = None) -> None:
            task = bar.tasks[0]
            if done < task.completed:  # a new stage has its own clock, and perhaps no total
                bar.remove_task(task.id)
                bar.add_task(description, total=total)
            bar.update(bar.task_ids[0], completed=done, total=total, description=stage or description)

        yield report
