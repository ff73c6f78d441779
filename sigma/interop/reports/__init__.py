"""A run as one self-contained web page."""

from sigma.interop.reports.reporter import Reporter

__all__ = ["Reporter"]
