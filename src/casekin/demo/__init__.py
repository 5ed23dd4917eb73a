"""A small synthetic collection to try casekin on. No claim of quality rests on it."""

from casekin.demo.collection import Collection, draw_collection

__all__ = ["Collection", "draw_collection"]
