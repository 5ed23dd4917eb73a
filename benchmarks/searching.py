"""A search through the command line, Python and HTTP, from a thousand images to a million."""

from contextlib import closing, contextmanager
from functools import partial
from urllib.parse import urlsplit

import faiss
import numpy as np

from benchmarks import inputs, scripts
from benchmarks.commands import CASEKIN, SCRIPT, best, median_seconds
from benchmarks.large import drawn_index, real_index
from benchmarks.measure import SCRATCH, Row
from benchmarks.regions import large_index
from benchmarks.torch_peer import load_model
from benchmarks.web import Client
from tests.web.serving import served

INDEXES = {1000: real_index, 100_000: large_index, 1_000_000: partial(drawn_index, 1_000_000)}


def queries():
    """Whole public images, of which the indexes hold at most crops."""
    return [path for path, _, _ in inputs.originals()[5::90]]


def flat_index(count):
    """A flat index costs the same whatever it holds."""
    flat = faiss.IndexFlatL2(384)
    flat.add(np.random.default_rng(0).random((count, 384), np.float32))
    return flat


def milliseconds(call, arguments=None):
    return 1000 * median_seconds(call, arguments or queries())


@contextmanager
def posting(index):
    with served(index.path) as running, closing(Client(urlsplit(running.link))) as client:
        yield lambda path, **options: client.search(path.read_bytes(), **options)


def rows():
    model, first = load_model(), None
    for count, make in INDEXES.items():
        index = make()
        size, flat = f"{count:,} images", flat_index(count)
        faiss.write_index(flat, str(SCRATCH / "peer.faiss"))
        cold = best(*CASEKIN, "search", queries()[0], "--index", index.path)
        script = best(*SCRIPT, "search", SCRATCH / "peer.faiss", queries()[0], rounds=2)
        yield Row(
            f"`search`, {size}", cold.seconds, script.seconds, "PyTorch and Faiss script", target=4
        )

        def peer(path, flat=flat):
            return flat.search(scripts.deep([path], model), 10)

        plain = milliseconds(index.search)
        name = f"`Index.search`, {size}"
        yield Row(name, plain, milliseconds(peer), "the same script, loaded", "ms", 2)
        first = first or index
        if count == max(INDEXES):
            yield Row(name, plain, milliseconds(first.search), "the same at 1,000", "ms", 1 / 1.5)
            many = best(*CASEKIN, "search", *queries(), "--index", index.path, rounds=1)
            yield Row(
                f"`search`, 40 queries, {size}: memory", many.megabytes, 1000, "the limit", "MB", 1
            )
        yield from variants(index, size, plain)
    yield from other_kinds(first, model)


def variants(index, size, plain):
    marked = index.search(queries()[0]).results
    choices = {"a filter": {"where": "modality=busi"}, "--visual": {"visual": True}}
    with posting(index) as post:
        for name, options in {"no options": {}, **choices}.items():
            direct = milliseconds(partial(index.search, **options))
            over_http = milliseconds(partial(post, **options))
            if options:
                yield Row(f"`Index.search`, {size}, {name}", direct, plain, "no options", "ms")
            yield Row(f"HTTP search, {size}, {name}", over_http, direct, "in Python", "ms", 1 / 1.3)
    refined = milliseconds(partial(index.search, like=marked[:3], unlike=marked[3:6]))
    yield Row(f"`Index.search`, {size}, feedback", refined, plain, "no options", "ms")


def other_kinds(index, model):
    search = (*CASEKIN, "search", queries()[0], "--index", index.path)
    plain, cold = milliseconds(index.search), best(*search).seconds
    with posting(index) as post:
        for method in ("fmir", "frar", "ncd"):
            some = queries()[:4] if method == "ncd" else None
            direct = milliseconds(partial(index.search, method=method), some)
            over_http = milliseconds(partial(post, method=method), some)
            yield Row(
                f"`search`, {method}", best(*search, "--method", method).seconds, cold, "deep"
            )
            yield Row(f"`Index.search`, {method}", direct, plain, "deep", "ms")
            yield Row(f"HTTP search, {method}", over_http, direct, "in Python", "ms", 1 / 1.3)
    mammograms = sorted(inputs.mammograms(100).iterdir())[:12]
    theirs = milliseconds(lambda path: scripts.deep([path], model), mammograms)
    ours = milliseconds(index.search, mammograms)
    yield Row(
        "`Index.search`, a 14-megapixel query", ours, theirs, "PyTorch script, loaded", "ms", 2
    )
    series = sorted(inputs.ct_series().iterdir())
    theirs = milliseconds(lambda folder: scripts.deep(sorted(folder.iterdir()), model), series)
    ours = milliseconds(index.search, series)
    yield Row(
        "`Index.search`, 100 CT slices (16 stand for them)",
        ours,
        theirs,
        "PyTorch script, all slices",
        "ms",
    )


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
