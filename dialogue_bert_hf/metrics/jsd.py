"""JSD as an `evaluate` module."""

import evaluate

from .citation import CITATION
from .distance_metric import MeanDistance
from .distances import jsd


class JSD(MeanDistance, evaluate.Metric):
    distance = staticmethod(jsd)
    paper = CITATION
