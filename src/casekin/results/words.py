"""An answer in sentences, the same wherever it is shown."""

from casekin.results.result import Answer, Result

NOT_A_DEVICE = "For research and teaching. Not a medical device."

_PROBABILITIES_SHOWN = 6


def percent(share: float | None) -> str:
    """A probability is never rounded to certainty."""
    if share is None:
        return "-"
    return "<1%" if share < 0.005 else ">99%" if share >= 0.995 else f"{share:.0%}"


def headline(answer: Answer) -> str:
    if answer.label is None:
        return f"No label is suggested: {answer.withheld}."
    return "Suggested: " + ", ".join(
        f"{label} ({percent(answer.probabilities[label])})" for label in answer.label.split("|")
    )


def evidence(answer: Answer) -> list[str]:
    """What stands behind the headline, a line each."""
    lines = []
    for label, record in answer.track_record.items():
        band = f" at {record.lowest:.0%} to {record.highest:.0%}"
        band = "" if (record.lowest, record.highest) == (0, 1) else band
        lines.append(
            f'Track record: "{label}"{band} was right for {record.right} of {record.total} '
            "held-out patients."
            if record.total
            else f'Track record: none; cross-validation never suggested "{label}".'
        )
    if answer.probabilities:
        shown = list(answer.probabilities.items())[:_PROBABILITIES_SHOWN]
        pairs = (f"{name} {percent(p)} ({percent(answer.base_rates[name])})" for name, p in shown)
        lines.append(f"Probability (and share of the collection): {', '.join(pairs)}.")
    if answer.votes:
        lines.append(f"Votes: {', '.join(f'{n} {v}' for n, v in answer.votes.items())}.")
    return lines


def ordering(result: Result) -> str:
    how = "likely label, then by look" if result.ranking == "learned" else "look alone"
    return f"{result.method}, ranked by {how}"
