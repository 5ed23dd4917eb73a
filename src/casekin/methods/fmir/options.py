"""Refusing an option's value in words that say what would do."""

from collections.abc import Collection

from casekin.errors import CasekinError


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise CasekinError(f"fmir has no {option} {value!r}. Choose one of {', '.join(choices)}.")


def check_range(option: str, value: object, least: int, most: int) -> None:
    if type(value) is not int or not least <= value <= most:
        raise CasekinError(
            f"fmir's {option} must be a whole number from {least} to {most}, not {value!r}."
        )
