"""What ultralytics prints: on stderr, and in a log as plain lines."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from logging import LogRecord, StreamHandler
from time import monotonic
from typing import Any, TextIO

import matplotlib
from ultralytics.utils import LOGGER

_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_BAR_SECONDS = 60


class _Log(io.TextIOBase):
    """A stream without colours, that shows a progress bar once a minute and at its end."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._line, self._shown = stream, "", monotonic()

    def write(self, text: str) -> int:
        *lines, rest = _ESCAPE.sub("", self._line + text).split("\n")
        self._line = rest.rpartition("\r")[2]
        if self._line and monotonic() > self._shown + _BAR_SECONDS:
            lines.append(self._line)
        for line in lines:
            print(line.rstrip("\r").rpartition("\r")[2], file=self._stream, flush=True)
            self._shown = monotonic()
        return len(text)


def _is_relevant(record: LogRecord) -> bool:
    """`TrainingSet` takes albumentations out, and weights are stripped in a hidden folder."""
    return not re.search("albumentations: |Optimizer stripped", str(record.msg))


@contextmanager
def own_output() -> Iterator[None]:
    """Send ultralytics' messages to stderr, and keep a `$` in a class name out of mathtext."""
    handlers = {h: h.stream for h in LOGGER.handlers if type(h) is StreamHandler}
    drawn = sys.stderr.isatty() or "ipykernel" in sys.modules
    ours: Any = sys.stderr if drawn else _Log(sys.stderr)
    for handler in handlers:
        handler.stream = ours
    LOGGER.addFilter(_is_relevant)
    try:
        with redirect_stdout(ours), matplotlib.rc_context({"text.parse_math": False}):
            yield
    finally:
        LOGGER.removeFilter(_is_relevant)
        for handler, stream in handlers.items():
            handler.stream = stream
