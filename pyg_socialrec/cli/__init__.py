"""The `pyg-socialrec` command. Heavy libraries load only in the commands that need them."""

import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ..errors import InputError, Interrupted, ModelError
from .arguments import parser


def run() -> NoReturn:
    """`main` as a process of its own."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # Huge pages for torch's large tensors.
    # Searching the libraries' objects for cycles, on import and at exit, would take a second.
    gc.set_threshold(50_000, 10, 100)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 2 for bad input, 1 for a failed run, 128 + the signal for an interrupted one."""
    arguments = parser().parse_args(argv)
    module, function = arguments.handler.split(":")
    try:
        getattr(import_module(f"{__name__}.{module}"), function)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        return _fail(error, 2)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        return _fail(f"{error.filename}: {error.strerror}", 2)
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}" if error.filename else error, 1)
    except ModelError as error:
        return _fail(error, 1)
    except Interrupted as error:
        return _fail(error, 128 + error.signal)
    except KeyboardInterrupt:
        return _fail("interrupted", 128 + signal.SIGINT)
    return 0


def _fail(message: object, status: int) -> int:
    print(f"pyg-socialrec: error: {message}", file=sys.stderr)
    return status
