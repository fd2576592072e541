from .albumentations import Darken as Darken
from .torchvision import RandomDarken as RandomDarken
