"""aGrUM writes UAI and XDSL tables with the first parent fastest, where both formats have the last.

Rows still sum to 1, so the numbers cannot show it.
"""

import numpy as np

from sampinf.model.indexed import Floats


def ambiguity(sign: str) -> str:
    return (
        f"the order of the tables is ambiguous: {sign}, and aGrUM puts the first parent fastest. If so, load it with "
        'table_order="agrum"; for the standard order, with the last parent fastest, with table_order="uai"'
    )


def reordered(table: Floats) -> Floats:
    """The table that aGrUM meant, from the one that its entries give in the standard order."""
    *parents, child = table.shape
    return np.moveaxis(table.ravel().reshape((child, *parents), order="F"), 0, -1)
