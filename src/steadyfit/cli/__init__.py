"""The command line. Commands import pandas and Numba only once they run, so that help is instant."""

import atexit
import gc
from collections.abc import Sequence

from steadyfit.cli.terminal import plain_messages

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with its status. Without `arguments`, the process is this command's own."""
    if arguments is None:
        # Imports make many objects and no garbage. Searching them, then and at exit, outlasts a small fit.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        atexit.register(gc.freeze)
    with plain_messages():
        from steadyfit.cli.app import app

        app(arguments, prog_name="steadyfit")
