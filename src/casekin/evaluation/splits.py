"""Keeping the patients that are tested apart from those that are learned from and listed."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from casekin.arrays import Mask
from casekin.errors import CasekinError
from casekin.judging.panel import NEW_PATIENT
from casekin.store.catalogue import FOLDS, Catalogue

_TRAINING = ("train", "training")
_TEST = ("test", "testing")
_VALIDATION = ("val", "valid", "validate", "validation", "dev")


@dataclass(frozen=True)
class Fold:
    judge: int
    """The place in the panel of the judge that never saw these patients."""
    held_out: Mask
    """All images of the patients that are tested."""
    candidates: Mask


@dataclass(frozen=True)
class Split:
    """Labelled images. Unless the split is `fixed`, each is on both sides, in different folds."""

    tested: Mask
    listed: Mask
    """Those that are learned from, and that a search may list."""
    fixed: bool = False
    leaked: int = 0
    """How many patients the user's split had on both sides."""
    unused: int = 0
    """How many images it had on neither."""

    @classmethod
    def from_column(cls, catalogue: Catalogue, choice: str, among: Mask) -> Self:
        """`choice` is a column of train and test, or COLUMN=VALUE to test that value alone."""
        name, equals, value = choice.partition("=")
        column = catalogue.column(name)
        if equals:
            test = column.holding([value])
            training = np.array([cell != "" for cell in column.cells])[column.codes] & ~test
        else:
            test, training = column.holding(_TEST), column.holding(_TRAINING)
            if not (test & catalogue.present).any():
                test = column.holding(_VALIDATION)
        tested = test & among
        # A test patient's other images stay out of training, even those that a filter hides.
        exposed = training & among & _patients_of(catalogue, test & catalogue.present)
        leaked = len(np.unique(catalogue.group[exposed]))
        unused = int((among & ~test & ~training).sum())
        return cls(tested, training & among & ~exposed, True, leaked, unused)

    def require_both_sides(self, catalogue: Catalogue, choice: str) -> None:
        if self.leaked and not self.listed.any():
            raise CasekinError(
                f"--split {choice} leaves nothing to train on: every training patient is also "
                "tested, or has a copy that is. Drop --split to get folds by patient."
            )
        if not (self.tested.any() and self.listed.any()):
            column = catalogue.column(choice.partition("=")[0])
            raise CasekinError(
                f"--split {choice} needs labelled images to train on and to test; {column.name} "
                f"holds {', '.join(column.values[:8])}. Use the values train and test, or name "
                f"the test value with --split {column.name}=VALUE."
            )

    def folds(self, catalogue: Catalogue) -> list[Fold]:
        if self.fixed:
            return [Fold(NEW_PATIENT, _patients_of(catalogue, self.tested), self.listed)]
        held_out = [catalogue.fold == fold for fold in range(FOLDS)]
        return [Fold(fold, out, self.listed & ~out) for fold, out in enumerate(held_out)]


def _patients_of(catalogue: Catalogue, images: Mask) -> Mask:
    return np.isin(catalogue.group, catalogue.group[images])
