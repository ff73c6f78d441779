"""Whole jobs as a newcomer would write them, each in two ways and with the usual tool.

A module is a job. Each `by_` function is a phrasing for Sigma, and the `with_` function does the same with a peer.
They run in a folder that `write_data` has filled, import what they need, and return numbers that must agree to within
the job's `TOLERANCE`.
"""

import csv


def write_rows(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])


def read_rows(name, *kinds):
    """The rows below the header: lists of text, or tuples of some types."""
    with open(name, newline="") as file:
        _, *rows = csv.reader(file)
    return list(zip(*map(map, kinds, zip(*rows, strict=True)), strict=True)) if kinds else rows
