"""Choosing where a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import torch
from ultralytics.utils.torch_utils import select_device

from darkdata.errors import UsageError


@contextmanager
def keeping_threads() -> Iterator[None]:
    """Undo ultralytics' choice of a thread count, which ignores `OMP_NUM_THREADS`."""
    threads = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(threads)


@keeping_threads()
def choose_device(name: str | None) -> torch.device:
    """The first device in `name` (`cpu`, `mps`, `0`, `0,1`); by default a GPU if there is one."""
    apple = torch.backends.mps.is_available()
    with suppress(ValueError, RuntimeError):
        if apple or not str(name).startswith("mps"):  # ultralytics would take the CPU instead
            return torch.device(
                select_device("mps" * apple if name is None else name, verbose=False)
            )
    raise UsageError(
        f"There is no device {name!r}: torch sees {torch.cuda.device_count()} CUDA GPUs, and "
        f"{'an' if apple else 'no'} Apple one. Use cpu, mps, or GPU numbers such as 0 or 0,1."
    )


def announce(device: torch.device, chosen: bool) -> str:
    """Where training runs, and what to do if that is the CPU for want of anything else."""
    if device.type == "cuda":
        return f"Training on {torch.cuda.get_device_name(device)}."
    if chosen or device.type != "cpu":
        return f"Training on {device.type}."
    cause = "finds no GPU or driver" if torch.version.cuda else "was built without CUDA"
    return (
        f"Training on the CPU, which is slow: this torch {cause}. "
        "For an NVIDIA card, install it from https://pytorch.org/get-started."
    )
