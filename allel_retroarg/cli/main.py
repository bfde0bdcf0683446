"""The `retroarg` command: its subcommands, and how a failure reaches the user."""

import gc
import logging
import os
import signal
import sys
import tempfile
from contextlib import ExitStack, suppress
from importlib import import_module
from itertools import chain
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from allel_retroarg import __version__
from allel_retroarg.errors import RetroargError

# Each is a function of that name in the module of that name, which imports heavy packages only when it runs.
COMMANDS = {
    "From genotypes to a variant": ["scan", "finemap", "candidates"],
    "Before and after a scan": ["check", "merge", "report", "plot"],
    "In another cohort": ["founder", "replicate"],
    "Planning a study": ["simulate", "power"],
    "Other analyses": ["twins", "paper"],
}

INTERRUPTED = 130  # the shell's status for SIGINT


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"retroarg {__version__}")
        raise typer.Exit


def _show_help(context: typer.Context, wanted: bool) -> None:
    if wanted:
        typer.echo(context.get_help())
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
    # Typer's own flag loads pydantic whenever it is absent, which doubles the time of a subcommand's help.
    show_help: Annotated[
        bool, typer.Option("-h", "--help", callback=_show_help, is_eager=True, help="Show this message and exit.")
    ] = False,
) -> None:
    """Map untyped founder mutations from case-control genotypes."""


class _Grouped(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for heading, names in COMMANDS.items():
            with formatter.section(heading):
                formatter.write_dl([(name.ljust(10), self.commands[name].get_short_help_str(100)) for name in names])


def build_app() -> typer.Typer:
    """The command with all its subcommands. Help is plain text, which takes half the time of rich's."""
    app = typer.Typer(
        cls=_Grouped,
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(add_help_option=False)(_root)
    for name in chain(*COMMANDS.values()):
        app.command(name)(getattr(import_module(f"{__package__}.{name}"), name))
    return app


class _Warnings(logging.Handler):
    """Looks up stderr at each message, since a progress bar replaces it in order to keep messages above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(f"Warning: {record.getMessage()}", file=sys.stderr)  # noqa: T201


def run(arguments: list[str] | None = None) -> int:
    """Run a command line and return its exit status."""
    logger, handler = logging.getLogger("allel_retroarg"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        build_app()(arguments, prog_name="retroarg")
    except SystemExit as stop:
        return int(stop.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except RetroargError as error:
        typer.echo(f"Error: {error}", err=True)
        return 1
    except MemoryError:
        typer.echo("Error: out of memory. Use fewer --threads or --permutations, or a larger machine.", err=True)
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


def main() -> None:
    """The console script."""
    # Parallelism is ours, above the kernels; BLAS would otherwise start a thread a core as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(50_000)  # at the usual 700, a tenth of a small scan goes on searching imported modules for cycles
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a batch system's time limit acts as Ctrl-C
    with ExitStack() as cleanup:
        with suppress(OSError):  # all temporary files go in one folder, so that none depends on Python's own exit
            scratch = tempfile.TemporaryDirectory(prefix="retroarg-", ignore_cleanup_errors=True)
            tempfile.tempdir = cleanup.enter_context(scratch)
        status = run()
    if status == INTERRUPTED:
        typer.echo("Interrupted.", err=True)
    # A normal exit would wait for any threads that are inside kernels, then spend half a second taking Numba apart.
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):  # closed by the other end of a pipe, or from the start
            stream.flush()
    os._exit(status)
