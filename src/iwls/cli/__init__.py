"""The `iwls` command. Results go to standard output, and everything else to standard error."""

import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from iwls.cli.demo import demo
from iwls.cli.fit import fit
from iwls.cli.messages import say
from iwls.cli.predict import predict
from iwls.errors import IwlsError, IwlsWarning
from iwls.version import __version__

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141


@click.group(
    commands=[fit, predict, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(__version__, message="iwls %(version)s")
def iwls() -> None:
    """Generalized linear models: fit, select, test, explain, predict."""


def run(arguments: Sequence[str]) -> int:
    """Run a command and give its exit status."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            warnings.simplefilter("default", IwlsWarning)
            warnings.showwarning = lambda message, *_: say(f"Warning: {message}")
            with iwls.make_context("iwls", list(arguments)) as context:
                iwls.invoke(context)
            sys.stdout.flush()
            return 0
    except click.exceptions.Exit as stop:
        return stop.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        say(f"Error: {error.format_message()}")
    except IwlsError as error:
        say(f"Error: {error}")
    except MemoryError:
        say("Error: out of memory. Give a smaller --memory, or a model with fewer coefficients.")
    except KeyboardInterrupt:
        say("Interrupted.")
        return _INTERRUPTED
    except OSError as error:
        # Python flushes once more on its way out, and would complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return _PIPE_CLOSED
        say(f"Error: {error}")
    return _BAD_INPUT


def main() -> NoReturn:
    """The program's entry point."""
    # Collections, the last one at exit most of all, would walk all that pandas has just imported.
    gc.freeze()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
