"""The command line, and the one place where errors become a message and an exit status.

Nothing here imports a numerical library until a command runs, so that `--help` and Tab completion are instant.
"""

import _thread
import atexit
import gc
import importlib
import os
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from burstfit import __version__
from burstfit.cli.messages import say
from burstfit.cli.options import StrictCommand, command
from burstfit.errors import BurstfitError
from burstfit.messages import on_command_line

_INTERRUPTED = 130
"""The exit status after Ctrl-C."""
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
"""More than the imports make. By Python's default, the garbage collector would search them hundreds of times."""
COMMANDS = ("fit", "compare", "diff", "hier", "design", "simulate", "pmf", "report", "plot", "merge")
"""Each is the function of that name in the module of that name, beside this one."""


def command_function(name: str) -> Callable[..., Any]:
    """One of `COMMANDS`, whose module is imported only now."""
    return getattr(importlib.import_module(f"burstfit.cli.{name}"), name)


def make_app(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    """The program with these commands."""
    app = typer.Typer(
        no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback()(_root)
    for name in commands:
        app.command(cls=StrictCommand, no_args_is_help=True)(command(command_function(name)))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"burstfit {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Posteriors for transcriptional bursting from mRNA counts per cell. Rates are per mRNA lifetime."""


def _keep_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, and the run would go on."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.25, _thread.interrupt_main).start()  # late enough to land outside this hook
    else:
        sys.__unraisablehook__(lost)


def _prepare_process() -> None:
    """Settings for a process that runs one command and exits."""
    # Matrices here are tiny, and idle BLAS threads spin on cores that the workers need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream, mode in {"stdin": "r", "stdout": "w", "stderr": "w"}.items():
        if getattr(sys, stream) is None:  # closed by the caller
            setattr(sys, stream, Path(os.devnull).open(mode))  # noqa: SIM115
    sys.unraisablehook = _keep_interrupt
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # spares a last collection of everything imported, a tenth of a short command


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the program and return its exit status: 0 done, 1 bad input, 2 bad usage, 130 interrupted."""
    _prepare_process()
    first_word = (sys.argv[1:] if arguments is None else arguments)[:1]
    named = [word for word in first_word if word in COMMANDS]  # Then the others need not be loaded.
    spelling = on_command_line.set(True)
    try:
        make_app(named or COMMANDS)(arguments, prog_name="burstfit")
    except SystemExit as leaving:
        if leaving.code == _INTERRUPTED:
            say("Interrupted. Repeating the command goes on from the work that was saved.")
        return int(leaving.code or 0)
    except BurstfitError as error:
        say(f"Error: {error}")
        return error.exit_status
    except OSError as error:
        say(f"Error: {error.filename or 'cannot write the output'}: {error.strerror or error}.")
        return 1
    except MemoryError:
        say("Error: out of memory. Use fewer genes or cells, or fewer --jobs.")
        return 1
    finally:
        on_command_line.reset(spelling)
    return 0
