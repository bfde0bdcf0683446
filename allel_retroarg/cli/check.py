"""`retroarg check`: the audit of a study's files, without a scan."""

import inspect
import json
from collections.abc import Callable, Mapping
from copy import copy
from typing import Annotated, Any, get_args

import typer

from allel_retroarg.cli.inputs import Inputs, with_inputs
from allel_retroarg.cli.options import QuietOption
from allel_retroarg.cli.progress import progress_bar
from allel_retroarg.cli.scan import scan


def _with_scan_options(command: Callable[..., None]) -> Callable[..., None]:
    """Take the other options of `scan` too, unlisted, so that its command line is checked by changing one word."""
    own = {name: p for name, p in inspect.signature(command).parameters.items() if p.kind is not p.VAR_KEYWORD}
    for name, parameter in inspect.signature(inspect.unwrap(scan)).parameters.items():
        if name not in own:
            kind, described = get_args(parameter.annotation)
            (hidden := copy(described)).hidden = True
            default = None if parameter.default is parameter.empty else parameter.default
            own[name] = parameter.replace(annotation=Annotated[kind, hidden], default=default)
    command.__signature__ = inspect.Signature(list(own.values()))  # type: ignore[attr-defined]
    return command


@with_inputs
@_with_scan_options
def check(
    inputs: Inputs,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole audit as JSON, with every ID.")] = False,
    quiet: QuietOption = False,
    **given: Any,
) -> None:
    """Show what would be matched, kept and dropped, and why."""
    from allel_retroarg.engine.options import check_options
    from allel_retroarg.methods.choose import check_method

    check_method(given["method"], given["window"])
    check_options(*(given[name] for name in ("permutations", "refine", "seed", "threads")))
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
