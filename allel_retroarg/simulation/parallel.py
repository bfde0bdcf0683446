"""Independent draws on all cores."""

from collections.abc import Callable
from functools import partial
from typing import Any

from allel_retroarg.engine.run import Progress, available_cores, runner
from allel_retroarg.simulation.checks import whole


def run_all(
    draw: Callable[[int], Any], count: int, threads: int | None, progress: Progress | None = None, stage: str = ""
) -> list[Any]:
    """`draw(0)` to `draw(count - 1)`, in order."""
    threads = available_cores() if threads is None else whole("threads", threads, 1)
    tasks = [partial(lambda index, _: draw(index), index) for index in range(count)]
    with runner(None, threads, progress=progress) as run:
        done = dict(run(tasks, stage))
    return [done[index] for index in range(count)]
