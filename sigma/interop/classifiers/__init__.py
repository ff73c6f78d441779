"""Predicting the columns of a table: with any agent, or with one that `learn` writes and trains for it."""

from sigma.interop.classifiers.layouts import Layout
from sigma.interop.classifiers.predicting import as_columns, predict
from sigma.interop.classifiers.scoring import Score, score
from sigma.interop.classifiers.training import Classifier, learn

__all__ = ["Classifier", "Layout", "Score", "as_columns", "learn", "predict", "score"]
