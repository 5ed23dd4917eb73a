"""A method's bundles in a new generation: its fit, its vectors and its judges."""

import json
from collections.abc import Iterable
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
import xxhash

from casekin.arrays import Array, Arrays
from casekin.indexing.settings import Settings
from casekin.judging.panel import examples_for, train_panel
from casekin.methods import method_named
from casekin.progress import Progress
from casekin.ranking.labelling import Labelling
from casekin.ranking.space import Space
from casekin.store.bundles import nest, part
from casekin.store.catalogue import Catalogue
from casekin.store.descriptors import Selection
from casekin.store.records import Edition, MethodState
from casekin.store.writer import Writer

# A collection larger than this keeps its fit, and its large files, through small changes.
ALWAYS_REFIT_UP_TO = 2000
REFIT_AFTER_SHARE = 0.1
REFIT_AFTER_IMAGES = 20_000


@dataclass(frozen=True)
class Fitting:
    """One method's bundles. Each is made anew only if what it is made from has changed."""

    writer: Writer
    edition: Edition
    settings: Settings
    previous: MethodState | None
    progress: Progress

    def state(self, catalogue: Catalogue, catalogue_key: str, covered: Array) -> MethodState:
        options = self.settings.methods[self.edition.method]
        state = MethodState(options, self.edition.id, {}, {})
        if not covered.any():
            return state
        method = method_named(self.edition.method, options)
        prepared = self.writer.bundle(self.edition.prepared)
        space = Space(
            method, catalogue, self.writer.descriptors(self.edition), prepared, {}, covered
        )

        key = key_from([self.edition.id, options])
        fit_name = self._reusable("fit", key)
        if not fit_name or _has_drifted(self.writer.bundle(fit_name)["covered"], covered):
            fit_name = self.writer.save_bundle(self._fit(space))
        fit = self.writer.bundle(fit_name)
        space = replace(space, fitted=part(fit, "fitted"), shards=[part(fit, "shard")])
        bundles, keys = {"fit": fit_name}, {"fit": key}

        keys["recent"] = key_from([fit_name, covered, catalogue.group])
        bundles["recent"] = self._reusable("recent", keys["recent"]) or self.writer.save_bundle(
            _recent(space, fit["covered"])
        )
        space = space.with_recent(self.writer.bundle(bundles["recent"]))

        labelling = Labelling.of(catalogue)
        examples = examples_for(space, labelling, covered)
        # Voters are the whole collection; a learner sees its examples and nothing else.
        seen = astuple(examples) if method.example_limit else (catalogue_key, covered)
        keys["panel"] = key_from([fit_name, labelling.several, catalogue.strata, *seen])
        bundles["panel"] = self._reusable("panel", keys["panel"]) or self.writer.save_bundle(
            train_panel(space, labelling, covered, self.progress, examples).arrays()
        )
        return replace(state, bundles=bundles, keys=keys)

    def _reusable(self, role: str, key: str) -> str | None:
        if self.previous and self.previous.keys.get(role) == key:
            return self.previous.bundles[role]
        return None

    def _fit(self, space: Space) -> Arrays:
        if space.covered.sum() > ALWAYS_REFIT_UP_TO:
            self.progress.note(f"Fitting {space.method.name} to the collection.")
        fitted = space.method.fit(Selection(space.descriptors, space.by_content(space.covered)))
        shard = replace(space, fitted=fitted).shard(np.flatnonzero(space.covered))
        return {"covered": space.covered, **nest({"fitted": fitted, "shard": shard})}


def _recent(space: Space, in_fit: Array) -> Arrays:
    """What changes with every image: those added since the fit, and the usual distances."""
    added = np.flatnonzero(space.covered & ~_padded(in_fit, len(space.covered)))
    recent = {"covered": space.covered, **nest({"shard": space.shard(added) if len(added) else {}})}
    return {**recent, **nest({"reference": space.with_recent(recent).measure_reference()})}


def _has_drifted(then: Array, now: Array) -> bool:
    changed = np.count_nonzero(_padded(then, len(now)) != now)
    size = min(np.count_nonzero(then), np.count_nonzero(now))
    if size <= ALWAYS_REFIT_UP_TO:
        return bool(changed)
    return bool(changed > min(REFIT_AFTER_SHARE * size, REFIT_AFTER_IMAGES))


def _padded(mask: Array, size: int) -> Array:
    return np.pad(mask, (0, size - len(mask)))


def key_from(parts: Iterable[Any]) -> str:
    digest = xxhash.xxh3_128()
    for value in parts:
        is_array = isinstance(value, np.ndarray)
        digest.update(value.tobytes() if is_array else json.dumps(value, sort_keys=True).encode())
        digest.update(b"\0")
    return digest.hexdigest()
