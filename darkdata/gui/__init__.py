"""The desktop window: a detector on images, videos and cameras."""

from darkdata.gui import _requirements  # noqa: F401  # before anything imports Qt
from darkdata.gui.application import run
from darkdata.gui.window import Window

__all__ = ["Window", "run"]
