"""Import ultralytics without its look for a network, and leave the environment as it was."""

import contextlib
import importlib
import io
import os
from unittest.mock import patch

from darkdata.errors import UsageError, require_extra

VERSIONS = (8, 4, 190), (8, 5)
"""Of ultralytics: the first that works, and the first that is not known to."""

OFFLINE = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0"}

require_extra("train", "torch", "torchvision", "ultralytics", "lion_pytorch")

importlib.import_module("torch")  # first, or ultralytics limits it to one thread
with patch.dict(os.environ, YOLO_OFFLINE="1"), contextlib.redirect_stdout(io.StringIO()):
    _version = importlib.import_module("ultralytics").__version__  # which may announce its settings

if not VERSIONS[0] <= tuple(int(part) for part in _version.split(".")[:3]) < VERSIONS[1]:
    raise UsageError(f'ultralytics is {_version}. Run: pip install "ultralytics>=8.4.190,<8.5"')
