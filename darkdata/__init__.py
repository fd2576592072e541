"""Datasets for training object detectors in the dark. Names load when first used."""

import lazy_loader

from darkdata._version import __version__ as __version__

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
