"""Progress on stderr: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Iterable, Iterator
from datetime import timedelta
from time import monotonic
from typing import TypeVar

from darkdata.cli.output import say

T = TypeVar("T")

_BAR_SECONDS, _LOG_SECONDS = 0.2, 5


def show_progress(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    """Yield `items`, saying how many are done and how long the rest will take."""
    rest, done, terminal = iter(items), 0, sys.stderr.isatty()
    start, period = monotonic(), _BAR_SECONDS if terminal else _LOG_SECONDS
    due = start + period
    for done, item in enumerate(rest, 1):
        yield item
        if (now := monotonic()) >= due:
            if terminal:  # only now, so that a quick loop costs no import and no flicker
                break
            left = timedelta(seconds=round(((total or done) - done) * (now - start) / done))
            say(f"{description}: {done:,}" + (f"/{total:,}, {left} left" if total else ""))
            due = now + period
    else:
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        yield from bar.track(rest, total, completed=done, description=description)
