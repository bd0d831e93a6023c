"""Integer casts for kernels, in which `int` keeps an unsigned number unsigned. To a type checker they give an `int`.

An unsigned index spares the test for a negative one.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

int64, uint32, uint64 = (cast(Callable[[Any], int], kind) for kind in (np.int64, np.uint32, np.uint64))
