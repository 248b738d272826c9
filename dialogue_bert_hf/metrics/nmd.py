"""NMD as an `evaluate` module."""

import evaluate

from .citation import CITATION
from .distance_metric import MeanDistance
from .distances import nmd


class NMD(MeanDistance, evaluate.Metric):
    distance = staticmethod(nmd)
    paper = CITATION
