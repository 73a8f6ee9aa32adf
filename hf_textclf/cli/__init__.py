"""The hf-textclf command. Results go to stdout; notes, progress and errors go to stderr."""

import atexit
import gc
import logging
import os
import sys
import traceback

from hf_textclf.cli.parser import ERROR_STATUS, parse
from hf_textclf.errors import UserError, one_line


def main(arguments: list[str] | None = None) -> int:
    _show_our_notes_only()
    atexit.register(gc.freeze)  # collecting garbage at exit would take a tenth of a second, or more with torch
    arguments = sys.argv[1:] if arguments is None else arguments
    failed = ERROR_STATUS.get(arguments[0] if arguments else "", 1)
    try:
        command, given = parse(arguments)
        status = command.main(given) or 0
        sys.stdout.flush()
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}".rstrip(), file=sys.stderr)
        return 130
    except Exception as error:
        if message := _message_for(error):
            print(f"error: {message}", file=sys.stderr)
        elif failed == 1:
            raise
        else:  # Python would exit with 1
            traceback.print_exc()
        return failed
    return status


def _message_for(error: Exception) -> str | None:
    """None for a fault of our own."""
    if isinstance(error, UserError | OSError):
        return str(error) if isinstance(error, UserError) else one_line(error)
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:  # as on the small install
        return f"This needs {error.name}. In the project's folder, run: pip install ."
    return None


def _show_our_notes_only() -> None:
    # Through the environment, so that a command which needs no transformers does not import it.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("hf_textclf")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
