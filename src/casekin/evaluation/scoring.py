"""From a trial to scores: averaged over labels, each beside chance and with its interval."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from casekin.arrays import Array, Floats, Integers, Mask
from casekin.evaluation import measures
from casekin.evaluation.answers import Said, confusion, reasons_withheld
from casekin.evaluation.bench import Trial
from casekin.evaluation.lists import Marker
from casekin.evaluation.measures import mean, over_labels, plain, score
from casekin.evaluation.records import Curve, MethodScores, Score, Subset
from casekin.evaluation.study import Study

STANDARD_K = 10
_CASES_FOR_A_POINT = 5


@dataclass(frozen=True)
class Measured:
    """One measure, with a column for each label."""

    values: Floats
    """A row for the real cases, and one for each resample."""
    chance: Floats
    within_kind: Floats | None = None

    def of(self, labels: slice) -> Score | None:
        """The mean over these labels."""
        defined = ~np.isnan(self.values[0, labels])

        def baseline(values: Floats) -> Floats:
            return over_labels(values[labels][defined])

        found = score(over_labels(self.values[:, labels]), baseline(self.chance))
        if found and self.within_kind is not None:
            return replace(found, chance_within_kind=plain(baseline(self.within_kind)))
        return found


@dataclass(frozen=True)
class Scorer:
    study: Study
    k: int

    def scores(self, trial: Trial) -> dict[str, MethodScores]:
        """The scores of each of a trial's rankings. They share its answers."""
        study, said = self.study, Said.of(self.study, trial)
        everyone = np.full(len(study), True)
        subsets = [everyone, *self.kinds.values()]
        of_answers = [self._answers(said, cases) for cases in subsets]
        overall = [self._overall(said, cases) for cases in subsets]
        scored = {}
        for name, lists in trial.lists.items():
            marks = self._marks(lists)
            measured = [
                self._lists(marks, cases) | answers
                for cases, answers in zip(subsets, of_answers, strict=True)
            ]
            whole, *kinds = (
                self._subset(cases, self._averaged(found) | rest)
                for cases, found, rest in zip(subsets, measured, overall, strict=True)
            )
            scored[name] = MethodScores(
                whole.cases,
                whole.patients,
                whole.scores,
                self._by_label(measured[0]),
                dict(zip(self.kinds, kinds, strict=True)),
                reasons_withheld(trial),
                confusion(study, trial),
                self.marker.curve(lists),
                self._calibration_curve(said),
            )
        return scored

    def rate(self, precision: Floats, cases: Mask | None = None) -> Score | None:
        """The score of any precisions that the marker gave."""
        cases = np.full(len(self.study), True) if cases is None else cases
        return self._measured(precision, self._chance_precision, cases).of(slice(None))

    def lift(self, gains: Floats) -> Score | None:
        """The score of a difference between two precisions."""
        return score(over_labels(mean(self._weights, gains)), 0.0)

    @cached_property
    def marker(self) -> Marker:
        return Marker(self.study)

    @cached_property
    def kinds(self) -> dict[str, Mask]:
        """The cases of each modality and body part, if there are several of those."""
        catalogue = self.study.catalogue
        stratum = catalogue.stratum[self.study.ids]
        kinds = {
            " ".join(catalogue.strata[kind]).strip() or "unknown": stratum == kind
            for kind in np.unique(stratum)
        }
        return dict(sorted(kinds.items())) if len(kinds) > 1 else {}

    @cached_property
    def _weights(self) -> Floats:
        return measures.resampled(self.study.weights, self.study.patient)

    @cached_property
    def _chance_precision(self) -> Floats:
        return self.marker.chance(self.k, self.k).precision

    @cached_property
    def _chance_within_kind(self) -> Floats | None:
        return self.marker.chance_within_kind() if self.kinds else None

    def _marks(self, lists: Integers) -> dict[str, tuple[Floats, Floats]]:
        """By measure, each case's marks and those of a random list."""
        found, chance = self.marker.marks(lists, self.k), self.marker.chance(self.k, lists.shape[1])
        return {
            f"precision_at_{STANDARD_K}": (
                self.marker.precision(lists, STANDARD_K),
                chance.precision,
            ),
            f"precision_at_{self.k}": (found.precision, chance.precision),
            f"recall_at_{self.k}": (found.recall, chance.recall),
            "mean_average_precision": (found.average_precision, chance.average_precision),
        }

    def _lists(
        self, marks: Mapping[str, tuple[Floats, Floats]], cases: Mask
    ) -> dict[str, Measured]:
        return {
            name: self._measured(
                found,
                chance,
                cases,
                self._chance_within_kind if name.startswith("precision") else None,
            )
            for name, (found, chance) in marks.items()
        }

    def _measured(
        self, values: Floats, chance: Floats, cases: Mask, within_kind: Floats | None = None
    ) -> Measured:
        weights = self._weights[:, cases]
        return Measured(
            mean(weights, values[cases]),
            mean(weights[0], chance[cases]),
            None if within_kind is None else mean(weights[0], within_kind[cases]),
        )

    def _answers(self, said: Said, cases: Mask) -> dict[str, Measured]:
        study, several = self.study, self.study.labelling.several
        if not self._contested(cases):
            return {}
        guess = 0.5 if several else 1 / study.targets[cases].any(axis=0).sum()
        having = np.where(study.targets, 1.0, np.nan)
        lacking = np.where(study.targets | study.unsure, np.nan, 1.0)
        cleared = said.decided & ~said.suggested

        def measured(values: Array, chance: float, within: Floats | None = None) -> Measured:
            return self._measured(values, np.full(values.shape, chance), cases, within)

        # Someone who is given no answer can still guess.
        hedged = np.where(said.decided, said.suggested, guess)
        if several:
            halves = measured(hedged * having, guess), measured((1 - hedged) * lacking, guess)
            accuracy = replace(halves[0], values=(halves[0].values + halves[1].values) / 2)
        else:
            accuracy = measured(hedged * having, guess, self._guess_within_kind(having))
        specificity = measured(cleared * lacking, 1 - guess)
        specificity.values[:, ~study.targets[cases].any(axis=0)] = np.nan
        return {
            "balanced_accuracy": accuracy,
            "sensitivity": measured(said.suggested * having, guess),
            "specificity": specificity,
            "auc": self._auc(said, cases),
        }

    def _contested(self, cases: Mask) -> bool:
        """Whether there is anything to tell apart among these cases."""
        targets = self.study.targets[cases]
        return bool((targets != targets[0]).any())

    def _guess_within_kind(self, having: Floats) -> Floats | None:
        guesses = having.copy()
        for cases in self.kinds.values():
            guesses[cases] /= self.study.targets[cases].any(axis=0).sum()
        return guesses if self.kinds else None

    def _auc(self, said: Said, cases: Mask) -> Measured:
        study = self.study
        values = np.full((len(self._weights), len(study.names)), np.nan)
        for label in np.flatnonzero(study.targets[cases].any(axis=0)):
            rows = cases & ~study.unsure[:, label]
            weights, truth = self._weights[:, rows], study.targets[rows, label]
            # One base rate for all folds: each fold's own is lowest where the label is commonest.
            base_rate = np.average(truth, weights=weights[0])
            probabilities = np.nan_to_num(said.probabilities[rows, label], nan=base_rate)
            values[:, label] = measures.auc(weights, probabilities, truth)
        return Measured(values, np.full(len(study.names), 0.5))

    def _overall(self, said: Said, cases: Mask) -> dict[str, Score | None]:
        """The measures that no single label has."""
        answered = score(mean(self._weights[:, cases], np.asarray(said.decided[cases].any(axis=1))))
        if not self._contested(cases):
            return {"answered": answered}
        errors, noise = [], []
        for claims in said.claims:
            here = cases[claims.rows]
            weights, probabilities = self._weights[:, claims.rows[here]], claims.probabilities[here]
            errors.append(measures.calibration_error(weights, probabilities, claims.outcomes[here]))
            noise.append(measures.calibration_noise(weights[0], probabilities))
        error = score(over_labels(np.transpose(errors)), over_labels(np.array(noise)))
        return {"calibration_error": error, "answered": answered}

    def _calibration_curve(self, said: Said) -> Curve:
        return measures.calibration_curve(
            np.concatenate([self.study.weights[claims.rows] for claims in said.claims]),
            np.concatenate([claims.probabilities for claims in said.claims]),
            np.concatenate([claims.outcomes for claims in said.claims]),
            _CASES_FOR_A_POINT,
        )

    def _averaged(self, measured: Mapping[str, Measured]) -> dict[str, Score | None]:
        scores = {name: measure.of(slice(None)) for name, measure in measured.items()}
        if (label := self.study.positive) is not None:
            for name in measured.keys() & {"sensitivity", "specificity"}:
                scores[name] = measured[name].of(slice(label, label + 1))
        return scores

    def _by_label(self, measured: Mapping[str, Measured]) -> dict[str, Subset]:
        return {
            name: self._subset(
                self.study.targets[:, label],
                {key: measure.of(slice(label, label + 1)) for key, measure in measured.items()},
            )
            for label, name in enumerate(self.study.names)
        }

    def _subset(self, cases: Mask, scores: Mapping[str, Score | None]) -> Subset:
        patients = len(np.unique(self.study.patient[cases]))
        return Subset(int(cases.sum()), patients, {name: s for name, s in scores.items() if s})
