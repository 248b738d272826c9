"""RNSS as an `evaluate` module."""

import evaluate

from .distance_metric import MeanDistance
from .distances import rnss


class RNSS(MeanDistance, evaluate.Metric):
    distance = staticmethod(rnss)
