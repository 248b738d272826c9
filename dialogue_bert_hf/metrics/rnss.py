"""RNSS as an `evaluate` module."""

import evaluate

from .citation import CITATION
from .distance_metric import MeanDistance
from .distances import rnss


class RNSS(MeanDistance, evaluate.Metric):
    distance = staticmethod(rnss)
    paper = CITATION
