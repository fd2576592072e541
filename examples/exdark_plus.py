"""ExDark+ from Python, and a look at what came out.

python examples/exdark_plus.py COCO EXDARK OUT
"""

import sys
from collections import Counter

import darkdata

coco, exdark, out = sys.argv[1:]

summary = darkdata.synth_coco(coco, out, exdark=exdark)
print(f"{summary.images} images, {summary.darkened} of them synthetic: {summary.splits}")
for finding in summary.findings:
    if finding.severity != "info":
        print(f"{finding.code}: {finding}")

# ExDark's lighting types and the recipe's numbers come back from the manifest.
dataset = darkdata.load(out)
print(Counter(sample.tags["lighting"] for sample in dataset.samples if sample.tags))
gammas = [sample.params["gamma"] for sample in dataset.samples if sample.params]
print(f"gamma ran from {min(gammas):.2f} to {max(gammas):.2f}")
