"""RSNOD as an `evaluate` module."""

import evaluate

from .distance_metric import MeanDistance
from .distances import rsnod


class RSNOD(MeanDistance, evaluate.Metric):
    distance = staticmethod(rsnod)
