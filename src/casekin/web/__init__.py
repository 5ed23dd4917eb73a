"""The web app: a REST API over `Index`, and the page in static/ that uses it."""

from casekin.web.server import Server

__all__ = ["Server"]
