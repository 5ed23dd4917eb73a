"""Exact nearest-neighbour search."""

from casekin.neighbours.finder import Finder, Handicap, Metric
from casekin.neighbours.ranking import best, distances_between
from casekin.neighbours.scan import Scan

__all__ = ["Finder", "Handicap", "Metric", "Scan", "best", "distances_between"]
