"""Pictures of results. Each function returns a matplotlib `Figure`, which pyplot knows nothing about."""

from sampinf.plots.bars import posterior
from sampinf.plots.figures import save
from sampinf.plots.graph import network
from sampinf.plots.history import convergence

__all__ = ["convergence", "network", "posterior", "save"]
