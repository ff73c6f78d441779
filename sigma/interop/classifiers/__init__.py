"""Predicting the columns of a table: with any agent, or with one that `learn` writes and trains for it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
