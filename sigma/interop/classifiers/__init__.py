"""Predicting the columns of a table: with any agent, or with one that `learn` writes and trains for it."""
