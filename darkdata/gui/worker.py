"""The one thread on which a `Player` runs, so that the window never waits for it."""

import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from PySide6.QtCore import QObject, Qt, Signal

from darkdata.errors import DarkdataError
from darkdata.gui.player import Player, State

Request = Callable[[Player], str | None]
"""Something to do with the player. It may return a message for the status bar."""


class Outcome(NamedTuple):
    state: State
    message: str | None = None
    error: str | None = None


class Worker(QObject):
    """Runs jobs in order, and reports each `Outcome` on the interface thread."""

    done = Signal(object)
    _finished = Signal(object)

    def __init__(self, player: Player, parent: QObject) -> None:
        super().__init__(parent)
        self.pending = 0
        self._player, self._closed = player, False
        self._pool = ThreadPoolExecutor(1, "darkdata-player")
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def submit(self, request: Request) -> None:
        if not self._closed:
            self.pending += 1
            self._pool.submit(lambda: self._finished.emit(self._run(request)))

    def close(self) -> None:
        """Finish what was asked for, such as a save, then release the source."""
        self.submit(Player.close)
        self._closed = True
        self._pool.shutdown()

    def _run(self, request: Request) -> Outcome:
        message = problem = None
        try:
            message = request(self._player)
        except (DarkdataError, OSError) as error:
            problem = str(error)
        except Exception as error:  # such as a GPU out of memory; the window must live on
            traceback.print_exc()
            problem = f"{type(error).__name__}: {error}"
        return Outcome(self._player.state, message, problem)

    def _deliver(self, outcome: Outcome) -> None:
        self.pending -= 1
        if not self._closed:
            self.done.emit(outcome)
