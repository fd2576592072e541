"""Any recipe as a torchvision v2 transform."""

from typing import Any

import numpy as np

from darkdata.augment.arrays import check_probability, darken_array
from darkdata.errors import require_extra
from darkdata.recipes.catalogue import RecipeLike, get_recipe

require_extra("train", "torchvision")

import torch  # noqa: E402
from PIL import Image  # noqa: E402
from torchvision import tv_tensors  # noqa: E402
from torchvision.transforms import v2  # noqa: E402


class RandomDarken(v2.Transform):  # type: ignore[misc]
    """Darken an RGB or grey image with probability `p`, drawing from torch's generator.

    It takes PIL images, and (..., channels, height, width) tensors of `uint8` or of floats from 0
    to 1. The sample's `BoundingBoxes` stay visible, and all else passes through.
    """

    def __init__(self, recipe: RecipeLike = "paper", p: float = 0.5) -> None:
        super().__init__()
        self.recipe, self.p = get_recipe(recipe), check_probability(p)

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        boxes = [
            v2.functional.convert_bounding_box_format(x, new_format="XYXY").numpy(force=True)
            for x in flat_inputs
            if isinstance(x, tv_tensors.BoundingBoxes) and x.shape[-1] == 4
        ]
        seed = int(torch.randint(2**62, ())) if torch.rand(()) < self.p else None
        return {"seed": seed, "xyxy": boxes[0] if boxes else ()}

    def transform(self, given: Any, params: dict[str, Any]) -> Any:
        picture = isinstance(given, Image.Image | tv_tensors.Image | tv_tensors.Video)
        if params["seed"] is None or not (picture or type(given) is torch.Tensor):
            return given
        if isinstance(given, Image.Image):
            return Image.fromarray(darken_array(np.asarray(given), self.recipe, **params))
        planes = given.reshape(-1, *given.shape[-3:]).movedim(1, -1).numpy(force=True)
        dark = np.stack([darken_array(image, self.recipe, **params) for image in planes])
        result = torch.from_numpy(dark).movedim(-1, 1).reshape(given.shape).to(given.device)
        return tv_tensors.wrap(result, like=given) if picture else result
