"""The errors that a user can act on."""


class CasekinError(Exception):
    """Says what was wrong, in which file or option, and what to do, in a line or two."""
