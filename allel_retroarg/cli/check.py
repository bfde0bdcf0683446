"""`retroarg check`: the audit of a study's files, without a scan."""

import json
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
        audit = inputs.read(progress=lambda done: report(done, None, f"Read {done:,} markers")).audit
    if as_json:
        typer.echo(json.dumps(audit, indent=2))
    else:
        width = max(len(label) for label, _ in audit["summary"])
        typer.echo("\n".join(f"{label:<{width}}  {text}" for label, text in audit["summary"]))
