"""RSNOD as an `evaluate` module."""

import evaluate

from .citation import CITATION
from .distance_metric import MeanDistance
from .distances import rsnod


class RSNOD(MeanDistance, evaluate.Metric):
    distance = staticmethod(rsnod)
    paper = CITATION
