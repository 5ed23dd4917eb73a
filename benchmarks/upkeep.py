"""Adding one image, relabelling, evaluating and auditing, beside indexing the same collection."""

import csv
import shutil

import casekin
from benchmarks import inputs
from benchmarks.commands import CASEKIN, run
from benchmarks.measure import SCRATCH, Row, side_by_side
from benchmarks.regions import large_index
from tests.drawing import write_table

COPY = SCRATCH / "upkeep"


def rows():
    folder, table = inputs.small_jpegs(1000, side=384)
    shutil.rmtree(COPY, ignore_errors=True)
    each = run(*CASEKIN, "index", folder, "--labels", table, "--index", COPY).seconds / 1000
    yield from measure(COPY, table, "1,000 images", 1000 * each)
    large = large_index()
    shutil.rmtree(COPY)
    shutil.copytree(large.path, COPY)
    yield from measure(
        COPY, large.path.with_suffix(".csv"), "100,000 images", 100_000 * each, audit=False
    )
    yield from audit_at_scale()


def measure(path, table, size, afresh, audit=True):
    index, baseline = casekin.Index(path, progress=False), "indexing afresh, at the rate of 1,000"
    first, second = (path for path, _, _ in inputs.originals()[:2])
    with table.open() as file:
        relabelled = [row | {"label": row["modality"]} for row in csv.DictReader(file)]
    other = write_table(table.with_name("relabelled.csv"), relabelled)
    jobs = {
        "evaluating": (["evaluate"], index.evaluate),
        "auditing": (["audit"], index.audit),
        "adding one image": (["index", first], lambda: index.add(second)),
        "relabelling": (["index", "--labels", other], lambda: index.add(labels=table)),
    }
    for name, (arguments, call) in jobs.items():
        if audit or name != "auditing":
            seconds = run(*CASEKIN, *arguments, "--index", path).seconds
            yield Row(f"{name}, {size}, command", seconds, afresh, baseline)
            yield Row(f"{name}, {size}, Python", *side_by_side(call, rounds=1), afresh, baseline)


def audit_at_scale():
    """The audit compares thumbnails, so it needs real pictures."""
    index = casekin.Index(SCRATCH / "audit", progress=False)
    for side in (128, 96):
        folder, table = inputs.small_jpegs(100_000, side)
        index.add(folder, labels=table, methods="fmir")
    seconds = run(*CASEKIN, "audit", "--index", index.path).seconds
    yield Row("auditing, 200,000 images, command", seconds, 3600, "an hour", target=1)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
