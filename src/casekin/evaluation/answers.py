"""Marking what `search` said about each case, and nothing that it kept to itself."""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np

from casekin.arrays import Floats, Integers, Mask
from casekin.evaluation.bench import Trial
from casekin.evaluation.study import Study
from casekin.store.catalogue import SEPARATOR

NO_ANSWER = "(withheld)"


@dataclass(frozen=True)
class Claims:
    """Probabilities, and whether what they are about was so."""

    rows: Integers
    probabilities: Floats
    outcomes: Mask


@dataclass(frozen=True)
class Said:
    """A row for each case, and a column for each of the study's labels."""

    suggested: Mask
    decided: Mask
    """Where the answer either suggests the label or speaks against it."""
    probabilities: Floats
    """NaN where none was given."""
    claims: list[Claims]
    """What calibration is measured on: the suggested labels, or else each finding by itself."""

    @classmethod
    def of(cls, study: Study, trial: Trial) -> Self:
        names, answers = study.names, trial.answers
        labels = [
            set(answer.label.split(SEPARATOR)) if answer.label else set() for answer in answers
        ]
        suggested = np.array([[name in said for name in names] for said in labels])
        given = np.array([[a.probabilities.get(name, np.nan) for name in names] for a in answers])
        base = np.array([[rates.get(name, 0.0) for name in names] for rates in trial.base_rates])
        if study.labelling.several:
            believed, decided = np.where(np.isnan(given), base, given), ~np.isnan(given)
            sure = [np.flatnonzero(~unsure) for unsure in study.unsure.T]
            claims = [
                Claims(rows, believed[rows, label], study.targets[rows, label])
                for label, rows in enumerate(sure)
            ]
            return cls(suggested, decided, given, claims)

        answered, rows = np.array([bool(said) for said in labels]), np.arange(len(study))
        # Without an answer, the best bet is the commonest label, at its base rate.
        claim = Claims(
            rows,
            np.array(
                [
                    answer.probabilities[answer.label] if answer.label else rates.max()
                    for answer, rates in zip(answers, base, strict=True)
                ]
            ),
            np.where(
                answered,
                (suggested & study.targets).any(axis=1),
                study.targets[rows, base.argmax(axis=1)],
            ),
        )
        return cls(suggested, np.broadcast_to(answered[:, None], given.shape), given, [claim])


def confusion(study: Study, trial: Trial) -> dict[str, dict[str, int]]:
    if study.labelling.several:
        return {}
    counts: dict[str, Counter[str]] = {name: Counter() for name in study.names}
    for label, answer in zip(study.targets.argmax(axis=1), trial.answers, strict=True):
        counts[study.names[label]][answer.label or NO_ANSWER] += 1
    return {name: dict(sorted(said.items())) for name, said in counts.items()}


def reasons_withheld(trial: Trial) -> dict[str, int]:
    # Each fold's judge quotes its own figures, in brackets, for the same reason.
    reasons = (answer.withheld.split(" (")[0] for answer in trial.answers if answer.withheld)
    return dict(Counter(reasons).most_common())
