"""Standard error and the exit status: one plain line for each warning or error, and no traceback."""

import io
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any

from steadyfit.errors import FitWarning, InputError
from steadyfit.support.display import printable

BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141

# The library's messages spell options as Python does: `time=`, `correlation="ar1"` or `penalty=None`.
_PYTHON_OPTION = re.compile(
    r"(?<![^ ])(index|subject|time|correlation|family|loss|penalty|criterion|solver|missing|interval"
    r"|measure|covariance)="
    r"""(?:"(\w+)"|'(\w+)'|(None)|(?=[ .,]|$))"""
)


def say(kind: str, message: object) -> None:
    """One line on standard error. It is never read as markup, and cannot carry terminal codes."""
    line = _PYTHON_OPTION.sub(_as_flag, " ".join(str(message).splitlines()))
    # Looked up each time, because a progress bar puts its own stream there while it shows.
    print(f"{kind}: {printable(line)}", file=sys.stderr, flush=True)


def _as_flag(match: re.Match[str]) -> str:
    name, *values = filter(None, match.groups())
    return " ".join([f"--{name}", *map(str.lower, values)])


@contextmanager
def plain_messages() -> Iterator[None]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    said: set[str] = set()

    def show_warning(message: Warning | str, *_where: Any, **_file: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            say("Warning", message)

    try:
        with warnings.catch_warnings(), _interrupts_never_lost():
            warnings.simplefilter("always", FitWarning)
            warnings.showwarning = show_warning
            yield
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except (InputError, OSError) as error:
        say("Error", error)
        sys.exit(BAD_INPUT)
    except MemoryError:
        say("Error", "There is not enough memory. Use fewer rows or a smaller model.")
        sys.exit(BAD_INPUT)


@contextmanager
def quiet_workers(n_jobs: int) -> Iterator[None]:
    """Ctrl-C reaches workers too, and each would print a traceback: to standard output if it is still starting.

    Their errors come back through joblib.
    """
    with ExitStack() as stack:
        for stream, current, redirect in (
            (sys.__stdout__, sys.stdout, redirect_stdout),
            (sys.__stderr__, sys.stderr, redirect_stderr),
        ):
            if n_jobs == 1 or stream is None or stream is not current:
                continue
            # Workers inherit the descriptor, so it leads nowhere while this process writes to a copy.
            stream.flush()
            inherited = stream.fileno()
            copy = stack.enter_context(
                open(os.dup(inherited), "w", encoding=stream.encoding, errors="backslashreplace")
            )
            stack.enter_context(redirect(copy))
            stack.callback(os.dup2, copy.fileno(), inherited)
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), inherited)
        yield


@contextmanager
def _interrupts_never_lost() -> Iterator[None]:
    """Python prints and then ignores a Ctrl-C that lands in a finalizer or in a callback from LLVM."""
    usual_hook = sys.unraisablehook

    def hook(unraisable: Any) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            if sys.stderr.isatty():
                print("\x1b[?25h", file=sys.stderr, flush=True)  # A progress bar hides the cursor.
            os._exit(INTERRUPTED)
        usual_hook(unraisable)

    sys.unraisablehook = hook
    try:
        yield
    finally:
        sys.unraisablehook = usual_hook
