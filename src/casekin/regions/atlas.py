"""Searching a collection's patches for a region: a shortlist by landmarks, then every window."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from casekin.arrays import Arrays, Floats, Integers, Mask
from casekin.methods.deep import patches
from casekin.methods.deep.patches import CHANNELS, GRID
from casekin.ranking.listing import first_of_each
from casekin.regions import windows
from casekin.regions.outlines import Outlines
from casekin.regions.places import Place

EXHAUSTIVE_UP_TO = 1000
"""Up to this many images are all searched window by window."""
SHORTLIST = 200
LANDMARKS = 16
WHITENING, LANDMARK_ROLE = "whitening", "landmarks"
"""The roles of its bundles. Those of landmarks go on with the first id that each holds."""

_IMAGES_PER_UNIT = 4
_IMAGES_AT_A_TIME = 8
_LANDMARKED_AT_A_TIME = 64
_LANDMARK_STEPS = 400
_ROUNDS = 3


@dataclass(frozen=True)
class Found:
    image: int
    place: Place
    distance: float


@dataclass(frozen=True)
class Preference:
    """Ranks a window by its distance plus `cost`, unless its centre lies in an outline."""

    outlines: Outlines
    cost: float


@dataclass(frozen=True)
class Atlas:
    patches_of: Callable[[int], bytes]
    whitening: Arrays
    landmarks: Sequence[Arrays] = ()
    """What `landmarks_of` made. None are needed in a collection that is searched exhaustively."""

    @classmethod
    def from_bundles(
        cls, patches_of: Callable[[int], bytes], roles: Mapping[str, Arrays]
    ) -> "Atlas":
        landmarks = [bundle for role, bundle in roles.items() if role.startswith(LANDMARK_ROLE)]
        return cls(patches_of, roles[WHITENING], landmarks)

    def features(self, packed: Sequence[bytes]) -> Floats:
        return windows.features(patches.unpack(packed), self.whitening)

    def landmarks_of(self, ids: Integers) -> Arrays:
        """For each image, a few vectors that stand for all of its regions."""
        codes = np.empty((len(ids), LANDMARKS, CHANNELS), np.int8)
        for span, images in self._read(ids):
            codes[span] = np.rint(_landmarks(images) * _LANDMARK_STEPS).clip(-127, 127)
        return {"ids": ids, "codes": codes}

    def search(
        self,
        vector: Floats,
        like: Place,
        k: int,
        *,
        allowed: Mask,
        one_per: Integers,
        preference: Preference | None = None,
    ) -> list[Found]:
        """The best window of each of the k best units, among windows shaped about `like` this."""
        ids: Integers = np.flatnonzero(allowed)
        if len(ids) > EXHAUSTIVE_UP_TO and self.landmarks:
            promise = self._promise(vector, allowed)
            ids = _shortlist(ids, promise, one_per, max(SHORTLIST, 2 * k), k)
            if preference:
                outlined = np.unique(preference.outlines.images)
                more = _shortlist(outlined[allowed[outlined]], promise, one_per, SHORTLIST // 2, k)
                ids = np.union1d(ids, more)
        scores, distances, places = self._best_windows(vector, like, ids, preference)
        return [
            Found(int(ids[row]), Place(*places[row].tolist()), float(distances[row]))
            for row in first_of_each(np.argsort(scores, kind="stable"), one_per[ids])[:k]
        ]

    def _read(self, ids: Integers) -> Iterator[tuple[slice, Floats]]:
        """So few at a time that they stay in the processor's cache."""
        for start in range(0, len(ids), _IMAGES_AT_A_TIME):
            span = slice(start, start + _IMAGES_AT_A_TIME)
            yield span, self.features([self.patches_of(image) for image in ids[span].tolist()])

    def _promise(self, vector: Floats, allowed: Mask) -> Floats:
        """By id: how well an image's best landmark agrees with the vector."""
        promise = np.zeros(len(allowed), np.float32)
        for bundle in self.landmarks:
            ids, codes = bundle["ids"], bundle["codes"].reshape(-1, CHANNELS)
            agreement = np.zeros(len(codes), np.float32)
            step = _LANDMARKED_AT_A_TIME * LANDMARKS
            for start in np.unique(np.flatnonzero(allowed[ids]) * LANDMARKS // step) * step:
                rows = slice(start, start + step)
                agreement[rows] = codes[rows].astype(np.float32) @ vector
            promise[ids] = np.maximum.reduce(agreement.reshape(-1, LANDMARKS).T.copy())
        return promise

    def _best_windows(
        self, vector: Floats, like: Place, ids: Integers, preference: Preference | None
    ) -> tuple[Floats, Floats, Floats]:
        """Each image's best score, with that window's distance and place."""
        shapes = list(windows.shapes_like(like))
        places = np.concatenate([windows.places_of(*shape) for shape in shapes])
        centres = places[:, :2] + places[:, 2:] / 2
        distances = np.empty((len(ids), len(places)), np.float32)
        for span, images in self._read(ids):
            distances[span] = np.hstack([windows.distances_to(vector, images, *s) for s in shapes])
        scores = distances.copy()
        if preference:
            scores += preference.cost
            for row in np.flatnonzero(np.isin(ids, preference.outlines.images)):
                inside = preference.outlines.hold(ids[row], centres)
                scores[row, inside] = distances[row, inside]
        best = np.arange(len(ids)), scores.argmin(axis=1)
        return scores[best], distances[best], places[best[1]]


def _landmarks(images: Floats) -> Floats:
    """Each image's small windows, clustered by k-means that starts from a grid of large ones."""
    side, shape = GRID // round(LANDMARKS**0.5), (len(images), -1, CHANNELS)
    small = windows.unit(windows.window_sums(images, 2, 2)).reshape(shape)
    centres = windows.unit(windows.window_sums(images, side, side, side)).reshape(shape)
    for _ in range(_ROUNDS):
        members = (small @ centres.mT).argmax(axis=2)[:, None] == np.arange(LANDMARKS)[:, None]
        centres = windows.unit(members.astype(np.float32) @ small + 1e-3 * centres)
    return centres


def _shortlist(ids: Integers, promise: Floats, one_per: Integers, count: int, k: int) -> Integers:
    """The most promising images, with so few from each unit that at least k units are there."""
    most, depth = min(_IMAGES_PER_UNIT, max(1, count // k)), 2 * count
    doubt = -promise[ids]
    while True:
        rows = np.argpartition(doubt, depth)[:depth] if depth < len(ids) else np.arange(len(ids))
        leaders = ids[rows[np.argsort(doubt[rows], kind="stable")]]
        by_unit = np.argsort(one_per[leaders], kind="stable")
        units = one_per[leaders][by_unit]
        kept = np.sort(by_unit[np.arange(len(units)) - units.searchsorted(units) < most])
        if len(kept) >= count or depth >= len(ids):
            return np.sort(leaders[kept[:count]])
        depth *= 8
