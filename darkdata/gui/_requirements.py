"""Say what to install, where Qt or the system libraries under it are missing."""

from importlib import import_module

from darkdata.errors import UsageError, require_extra

require_extra("gui", "PySide6", "torch", "ultralytics")

try:
    import_module("PySide6.QtWidgets")
except ImportError as error:
    raise UsageError(
        f"Qt cannot start: {error}. Install the system packages that docs/gui.md lists."
    ) from None
