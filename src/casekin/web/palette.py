"""Colours for the page, the same as on the sheet."""

from collections.abc import Iterable

from casekin.results import Answer, Result
from casekin.results.colours import Colour, LabelColours


def css(colour: Colour) -> str:
    return f"#{bytes(colour).hex()}"


def colours_of(values: Iterable[str]) -> dict[str, str]:
    """Give the commonest first: those beyond the palette are grey."""
    names = dict.fromkeys(values, 0.0)
    colours = LabelColours(Result("", "", [], Answer(probabilities=names)))
    return {name: css(colours.of(name)[0]) for name in names}
