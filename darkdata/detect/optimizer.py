"""What ultralytics' optimisers lack: Lion, and a lower rate for the layers that need one."""

from collections.abc import Iterator

from lion_pytorch import Lion
from torch import nn
from torch.optim import Optimizer
from ultralytics.utils import LOGGER

from darkdata.detect.head import DyHeadBlock
from darkdata.detect.layers import SAConv


def build_lion(network: nn.Module, lr: float, momentum: float, decay: float) -> Optimizer:
    """Lion, with the three groups of parameters that ultralytics gives its own optimisers."""
    groups: dict[str, list[nn.Parameter]] = {"weight": [], "bn": [], "bias": []}
    for key, parameter in network.named_parameters():
        kind = "bias" if key.endswith("bias") else "weight" if parameter.ndim > 1 else "bn"
        groups[kind].append(parameter)
    LOGGER.info(f"optimizer: Lion(lr={lr}, betas=({momentum}, 0.99), weight_decay={decay})")
    lion: Optimizer = Lion(
        [
            {"params": group, "param_group": kind, "weight_decay": decay * (kind == "weight")}
            for kind, group in groups.items()
        ],
        lr=lr,
        betas=(momentum, 0.99),
    )
    return lion


def slow_attention(optimizer: Optimizer, network: nn.Module, share: float) -> None:
    """Move DyHead and SAConv's gates to groups of their own, at `share` of the rate.

    An adaptive optimiser moves every weight by about as much, so over mostly positive inputs the
    steps add up. At the full rate, offsets leave the map and switches grow without bound.
    """
    slow = {parameter for layer in _attention(network) for parameter in layer.parameters()}
    for group in list(optimizer.param_groups):
        if moved := [parameter for parameter in group["params"] if parameter in slow]:
            group["params"] = [parameter for parameter in group["params"] if parameter not in slow]
            optimizer.add_param_group(group | {"params": moved, "lr": share * group["lr"]})


def _attention(network: nn.Module) -> Iterator[nn.Module]:
    for layer in network.modules():
        if isinstance(layer, SAConv):
            yield from (layer.switch, layer.pre_context, layer.post_context)
        elif isinstance(layer, DyHeadBlock):
            yield layer
