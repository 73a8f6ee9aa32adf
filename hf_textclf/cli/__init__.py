"""The hf-textclf command. Results go to stdout; notes, progress and errors go to stderr."""

import atexit
import gc
import logging
import os
import sys

from hf_textclf.cli.parser import parse
from hf_textclf.errors import UserError, one_line


def main(arguments: list[str] | None = None) -> int:
    _show_our_notes_only()
    atexit.register(gc.freeze)  # collecting garbage at exit would take a tenth of a second, or more with torch
    try:
        command, given = parse(sys.argv[1:] if arguments is None else arguments)
        command.main(given)
        sys.stdout.flush()
    except BrokenPipeError:  # as from `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"error: {error if isinstance(error, UserError) else one_line(error)}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:  # as on the small install, which only predicts
        if not error.name or "." in error.name:
            raise
        print(f"error: This needs {error.name}. In the project's folder, run: pip install .", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}".rstrip(), file=sys.stderr)
        return 130
    return 0


def _show_our_notes_only() -> None:
    # Through the environment, so that a command which needs no transformers does not import it.
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logger = logging.getLogger("hf_textclf")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
