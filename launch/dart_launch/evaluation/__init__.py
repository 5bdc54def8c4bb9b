"""Evaluation on published label files, through the bulk job or from a predictions file."""

from dart_launch.evaluation.fitting import CHOICES, fit
from dart_launch.evaluation.run import evaluate

__all__ = ["CHOICES", "evaluate", "fit"]
