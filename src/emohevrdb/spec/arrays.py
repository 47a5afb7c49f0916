"""The kinds of array that the loader passes around."""

import numpy as np
from numpy.typing import NDArray

PixelArray = NDArray[np.uint8]  # RGB, channels last
ActivationArray = NDArray[np.float32]  # with a last axis of 63
Indices = NDArray[np.intp]  # a variable's name says into what: rows, items, frames or files
