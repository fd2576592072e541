"""Stock ultralytics as the judge of a written dataset."""

import json
import os
import subprocess
import sys

_SCAN = """
import json, sys
from ultralytics.data import utils
from ultralytics.data.dataset import YOLODataset
utils.check_font = lambda *args, **kwargs: None  # it would download one
counts = []
for file in sys.argv[1:]:
    data = utils.check_det_dataset(file, autodownload=False)
    paths = {data[split] for split in ("train", "val", "test") if data.get(split)}
    sets = [YOLODataset(path, data=data) for path in paths]
    counts.append([sum(map(len, sets)), sum(len(label["cls"]) for s in sets for label in s.labels)])
print(json.dumps(counts))
"""


def scan_with_ultralytics(outs, scratch):
    """The images and boxes that ultralytics accepts in each dataset, from another directory."""
    scratch.mkdir()
    done = subprocess.run(
        [sys.executable, "-c", _SCAN, *(str(out / "data.yaml") for out in outs)],
        cwd=scratch,
        env=os.environ | {"YOLO_CONFIG_DIR": str(scratch), "YOLO_OFFLINE": "true"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stderr
    assert "restored" not in done.stdout + done.stderr
    return json.loads(done.stdout.splitlines()[-1])
