"""`retroarg check`: the audit of a study's files, without a scan."""

import json
from collections.abc import Mapping
from typing import Annotated

import typer

from allel_retroarg.cli.inputs import Inputs, with_inputs
from allel_retroarg.cli.options import (
    QuietOption,
)
from allel_retroarg.cli.progress import progress_bar

_HIDDEN = typer.Option(hidden=True)


@with_inputs
def check(
    inputs: Inputs,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole audit as JSON, with every ID.")] = False,
    quiet: QuietOption = False,
    # A scan's command line can be checked by changing its first word.
    out: Annotated[str | None, typer.Option("--out", "-o", hidden=True)] = None,
    method: Annotated[str, _HIDDEN] = "founder",
    window: Annotated[int | None, _HIDDEN] = None,
    permutations: Annotated[int, _HIDDEN] = 1000,
    seed: Annotated[int | None, _HIDDEN] = None,
    threads: Annotated[int | None, _HIDDEN] = None,
    scheduler: Annotated[str | None, _HIDDEN] = None,
) -> None:
    """Show what would be matched, kept and dropped, and why."""
    from allel_retroarg.engine.options import check_options
    from allel_retroarg.methods.choose import check_method

    check_method(method, window)
    check_options(permutations, 0, seed, threads)
    with progress_bar("Reading", quiet) as report:
        read = inputs.read(progress=lambda done: report(done, None, f"Read {done:,} markers"))
    audits = {name: study.audit for name, study in read.items()} if isinstance(read, Mapping) else {"": read.audit}
    if as_json:
        typer.echo(json.dumps(audits.get("", audits), indent=2))
    else:
        rows = dict.fromkeys(tuple(row) for audit in audits.values() for row in audit["summary"])
        labels = list(dict.fromkeys(label for label, _ in rows))
        width = max(map(len, labels))
        ordered = sorted(rows, key=lambda row: labels.index(row[0]))
        typer.echo("\n".join(f"{label:<{width}}  {text}" for label, text in ordered))
