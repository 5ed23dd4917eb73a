"""Searching by region with `deep`: the query's vector, after any feedback."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from casekin.arrays import Floats
from casekin.errors import CasekinError
from casekin.methods.deep import Deep, patches
from casekin.querying.options import Marks
from casekin.querying.query import QuerySource
from casekin.querying.retrieval import Subject
from casekin.querying.subjects import Subjects
from casekin.regions import windows
from casekin.regions.atlas import WHITENING, Atlas
from casekin.regions.places import Place
from casekin.results import Match

PREFERENCE = 0.15
"""How far windows outside any outline are pushed back, for a region just like a lesion."""
UNLIKELY = 0.05
"""Up to this chance of being a lesion, a region is searched for by its look alone."""


@dataclass(frozen=True)
class RegionQuery:
    subjects: Subjects
    place: Place

    @cached_property
    def atlas(self) -> Atlas:
        trained = self.subjects.trained
        assert isinstance(trained.space.method, Deep)
        trained.space.method.require_tokens("--region with deep")
        if WHITENING not in trained.bundles:
            raise CasekinError(
                "--region with deep needs patch descriptors, and this index keeps none. "
                "Add them with `casekin index --patches`."
            )
        read = partial(self.subjects.reader.detail, edition=trained.edition.id, name=patches.DETAIL)
        return Atlas.from_bundles(read, trained.bundles)

    def vector(
        self, subject: Subject, stored: int | None, rounds: Sequence[Marks]
    ) -> tuple[Floats, list[int]]:
        """Also return the ids of the indexed images that were unliked."""
        (image,) = self._features(subject, [] if stored is None else [stored])
        vector = windows.vector_at(image, self.place)
        marked, unliked = [], []
        for marks in rounds:
            for position, mark in enumerate((*marks.like, *marks.unlike)):
                subject, ids = self.subjects.marked(mark)
                marked.append(self._marked(mark, self._features(subject, ids), vector))
                unliked += ids if position >= len(marks.like) else []
        if marked:
            counts = [(len(marks.like), len(marks.unlike)) for marks in rounds]
            (vector,) = self.subjects.trained.space.method.move(
                vector[None], np.array(marked), counts
            )
        return vector.astype(np.float32), unliked

    def _features(self, subject: Subject, ids: Sequence[int]) -> Floats:
        atlas = self.atlas
        return atlas.features([atlas.patches_of(image) for image in ids] or subject.patches)

    def _marked(self, mark: QuerySource, frames: Floats, query: Floats) -> Floats:
        """A match stands for its box, and any other image for its part most like the query."""
        if isinstance(mark, Match) and mark.box:
            (record,) = self.subjects.reader.records([mark.id])
            return windows.vector_at(frames[0], Place.unclipped(mark.box, record.crop))
        sums = [windows.window_sums(frames, *shape) for shape in windows.shapes_like(self.place)]
        vectors = windows.unit(np.vstack([each.reshape(-1, len(query)) for each in sums]))
        return vectors[(vectors @ query).argmax()]
