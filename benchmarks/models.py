"""3L-YOLO beside the same network on textbook operators, yolov8n and ONNX Runtime, on the CPU.

    python benchmarks/models.py [--threads N] [--imgsz 640] [--batch 2] [--rounds 5]

The textbook network shares the weights and all other code, and runs in both memory layouts.
It is the tests' oracle, so this needs the editable install. Offsets are random,
as a trained network's are not zero.
"""

import argparse
import copy
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import onnxruntime
import torch
from harness import report, time_calls

from darkdata.detect import export
from darkdata.detect.network import Network, for_inference
from tests.detect.drawn import save_weights, shaken
from tests.detect.textbook import on_textbook_operators

CLASSES = [str(i) for i in range(12)]
NHWC, NCHW = torch.channels_last, torch.contiguous_format


def onnx_call(network: Network, image: torch.Tensor) -> Callable[[], object]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    with tempfile.TemporaryDirectory() as folder:
        weights = save_weights(Path(folder, "weights.pt"), network)
        model = export(weights, imgsz=image.shape[-1]).file.read_bytes()
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return partial(session.run, None, {"images": image.numpy()})


def inference(network: Any, image: torch.Tensor, layout: torch.memory_format) -> Callable[[], Any]:
    network = for_inference(copy.deepcopy(network)).to(memory_format=layout)
    return partial(torch.inference_mode()(network), image.contiguous(memory_format=layout))


def step(network: Any, images: torch.Tensor, layout: torch.memory_format) -> Callable[[], None]:
    """Forward, loss, backward and SGD, with seven objects in each image."""
    network = copy.deepcopy(network).to(memory_format=layout)
    network.args = SimpleNamespace(box=7.5, cls=0.5, dfl=1.5)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-5, momentum=0.937, nesterov=True)
    owners = torch.arange(len(images)).repeat_interleave(7)
    batch = {
        "img": images.contiguous(memory_format=layout),
        "batch_idx": owners.float(),
        "cls": torch.randint(len(CLASSES), (len(owners), 1)).float(),
        "bboxes": 0.2 + 0.4 * torch.rand(len(owners), 4),
    }

    def run() -> None:
        network(batch)[0].sum().backward()
        optimizer.step()
        optimizer.zero_grad()

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"threads": 1, "imgsz": 640, "batch": 2, "rounds": 5}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    ours, stock = shaken(Network("3l-yolo", CLASSES), 0.03), Network("yolov8n", CLASSES)
    textbook = on_textbook_operators(ours)
    images = torch.rand(args.batch, 3, args.imgsz, args.imgsz)
    where = f"{args.imgsz} px, {args.threads} thread(s)"

    def contenders(layout: torch.memory_format) -> dict[str, tuple[Any, torch.memory_format]]:
        return {
            "3l-yolo": (ours, layout),
            "textbook operators": (textbook, NCHW),
            "textbook, channels last": (textbook, NHWC),
            "yolov8n": (stock, layout),
        }

    calls = {
        name: inference(n, images[:1], layout) for name, (n, layout) in contenders(NHWC).items()
    }
    calls["3l-yolo, ONNX Runtime"] = onnx_call(ours, images[:1])
    calls["yolov8n, ONNX Runtime"] = onnx_call(stock, images[:1])
    report(f"Inference on one image, {where}", time_calls(calls, args.rounds))
    calls = {name: step(n, images, layout) for name, (n, layout) in contenders(NCHW).items()}
    report(f"A training step on {args.batch} images, {where}", time_calls(calls, args.rounds))


if __name__ == "__main__":
    main()
