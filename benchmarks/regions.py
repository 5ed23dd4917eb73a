"""A region query beside a whole-image query, and how much its shortlist misses."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import PIL.Image

from benchmarks import inputs
from benchmarks.commands import median_seconds
from benchmarks.large import drawn_index, real_index
from benchmarks.measure import Row
from casekin.methods.deep import patches
from casekin.regions import windows
from casekin.regions.atlas import Atlas
from casekin.regions.places import Place

LARGE = 100_000
SIDES = (0.1, 0.2, 0.3, 0.45)
"""Of the square regions, as shares of the image."""
RECALL_QUERIES = 8


def atlas_of(reader, snapshot):
    trained = snapshot.trained("deep")
    read = partial(reader.detail, edition=trained.edition.id, name=patches.DETAIL)
    return Atlas.from_bundles(read, trained.bundles), trained.space


@cache
def real_patches():
    """Those of the real index, whose neighbouring images are of one kind."""
    with real_index().open() as opened:
        atlas, space = atlas_of(*opened)
        return patches.unpack(list(map(atlas.patches_of, np.flatnonzero(space.covered))))


def draw_patches(random):
    """Two real images of a kind, shifted and blended with the variance of one."""
    real = real_patches()
    pair = real[random.integers(len(real) - 30) + np.array([0, random.integers(1, 30)])]
    first, second = (np.roll(one, random.integers(-2, 3, 2), (0, 1)) for one in pair)
    angle, mean = random.uniform(0, np.pi / 2), pair.mean(axis=(0, 1, 2))
    blend = mean + (first - mean) * float(np.cos(angle)) + (second - mean) * float(np.sin(angle))
    return patches.pack(blend.reshape(-1, patches.CHANNELS))


def places(count):
    random = np.random.default_rng(0)
    return [
        Place(*(random.uniform(0.25, 0.75, 2) - side / 2), side, side)
        for side in np.resize(SIDES, count)
    ]


def queries():
    paths = [path for path, _, _ in inputs.originals()[5::90]]
    for path, place in zip(paths, places(len(paths)), strict=True):
        with PIL.Image.open(path) as picture:
            yield path, np.multiply(place, picture.size * 2).tolist()


def shortlist_quality(index):
    """The recall of the ten best patients, and their mean distance over the best possible.

    Drawn images share parts, so their best matches stand out more than real ones do.
    """
    recalls, ratios = [], []
    with index.open() as opened:
        atlas, space = atlas_of(*opened)
        ids, groups = np.flatnonzero(space.covered), space.catalogue.group
        for image, place in zip(
            ids[:: len(ids) // RECALL_QUERIES], places(RECALL_QUERIES), strict=True
        ):
            vector = windows.vector_at(atlas.features([atlas.patches_of(image)])[0], place)
            others = space.without([groups[image]], space.covered)
            ours, best = (
                each.search(vector, place, 10, allowed=others, one_per=groups)
                for each in (atlas, replace(atlas, landmarks=()))
            )
            recalls.append(len({one.image for one in ours} & {one.image for one in best}) / 10)
            ratios.append(sum(one.distance for one in ours) / sum(one.distance for one in best))
    return np.mean(recalls), np.mean(ratios)


def large_index():
    """As a default run would make it, with patches."""
    return drawn_index(LARGE, partial(draw_patches, np.random.default_rng(0)))


def rows():
    large = large_index()
    asked = list(queries())
    for index, size, target in ((real_index(), "1,000", None), (large, f"{LARGE:,}", 1 / 5)):
        whole = median_seconds(lambda query, index=index: index.search(query[0]), asked)
        region = median_seconds(lambda q, index=index: index.search(q[0], region=q[1]), asked)
        how = "exhaustive"
        if target:
            recall, ratio = shortlist_quality(index)
            how = f"drawn; recall {recall:.2f}, distances {ratio - 1:.1%} above the best"
        name = f"a region query, {size} images ({how})"
        yield Row(name, 1000 * region, 1000 * whole, "a whole-image query", "ms", target)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
