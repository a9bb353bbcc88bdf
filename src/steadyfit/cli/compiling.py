"""Explain the wait of the first run."""

from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

from steadyfit.cli.terminal import say


class _Notice(event.Listener):
    said = False

    def on_start(self, _: event.Event) -> None:
        if not self.said:
            self.said = True
            say("Note", "Compiling the solvers for this machine. It takes some seconds, on first use only.")

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Numba sends this event only when its cache has no answer."""
    with event.install_listener("numba:compile", _Notice()):
        yield
