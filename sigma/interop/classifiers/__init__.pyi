# What the package offers. Each name is imported when it is first used.

from .layouts import Layout as Layout
from .predicting import predict as predict
from .scoring import Score as Score, score as score
from .training import Classifier as Classifier, learn as learn
