"""A recipe of your own: headlights. It gets previews, seeding, resume and the manifest for free.

python examples/own_recipe.py [SRC [OUT]]

Without SRC, the demo's four photos are used.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import darkdata
from darkdata.build.demo import write_tiny_coco
from darkdata.build.preview import preview


class Headlights(darkdata.Recipe, frozen=True, kw_only=True):
    """One pool of light low in the picture, and photon noise."""

    ambient: float = 0.1
    """The brightness outside the beam."""
    spread: float = 0.25
    """The beam's radius, as a share of the picture."""

    def apply(self, image, rng, xyxy):
        height, width, _ = image.shape
        x, y = rng.uniform(0.3, 0.7), rng.uniform(0.6, 0.8)
        rows, columns = np.ogrid[0 : 1 : height * 1j, 0 : 1 : width * 1j]
        beam = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / self.spread**2)
        light = self.ambient + (1 - self.ambient) * beam
        dark = rng.poisson(image * light[..., None]).clip(0, 255).astype(np.uint8)
        return darkdata.Darkened(dark, {"x": x, "y": y})


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        source = sys.argv[1] if len(sys.argv) > 1 else write_tiny_coco(Path(scratch, "coco"))
        out = sys.argv[2] if len(sys.argv) > 2 else "headlights"
        summary = darkdata.darken_dataset(source, out, Headlights())
        preview(source, f"{out}.png", [Headlights(), Headlights(spread=0.5), "matched"])
    print(f"Wrote {summary.images} images to {out}, and a sheet to {out}.png.")
