"""What a search gives back, and its forms as JSON, words, a sheet and notebook output."""

from casekin.results.result import Answer, Area, Match, Result, as_json

__all__ = ["Answer", "Area", "Match", "Result", "as_json"]
