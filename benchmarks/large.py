"""Indexes larger than two cores can encode in a benchmark's time.

Each descriptor is drawn from the Gaussian of one class's real descriptors, with its full
covariance. That leaves no tight clusters, so it is harder on the scan than real images are.
"""

import shutil

import numpy as np

import casekin
from benchmarks import inputs
from benchmarks.measure import SCRATCH
from casekin.box import Box
from casekin.indexing.settings import Settings
from casekin.store.folder import IndexFolder
from casekin.store.records import IMAGE, DescribedImage, FileRecord, Picture
from casekin.store.writer import writing
from tests.drawing import write_table

BATCH = 1000


def real_index(count=1000):
    """Crops of 384 px under every method."""
    index = casekin.Index(SCRATCH / f"real-{count}", progress=False)
    folder, table = inputs.small_jpegs(count, side=384)
    index.add(folder, labels=table, methods="deep,fmir,frar")
    return index


def drawn_index(count, draw_patches=None):
    """A labelled `deep` index of this many images, which have no files."""
    name = f"drawn-{count}{'-patches' if draw_patches else ''}"
    index = casekin.Index(SCRATCH / name, progress=False)
    table = index.path.with_suffix(".csv")
    if not table.exists():
        shutil.rmtree(index.path, ignore_errors=True)
        write_table(table, _store(index, count, draw_patches))
    index.add(labels=table)
    return index


def _store(index, count, draw_patches):
    real = real_index()
    with real.open() as (reader, snapshot):
        trained, labelling = snapshot.trained("deep"), snapshot.labelling()
        ids = np.flatnonzero(trained.space.covered)
        descriptors = trained.space.descriptors.read(ids)
        thumbnail = reader.thumbnail(ids[0])[:200]  # whole ones would only fill the disk
    random, root, rows = np.random.default_rng(0), str(SCRATCH / "nowhere"), []
    with writing(IndexFolder(index.path), new=True) as writer:
        options = {"patches": bool(draw_patches)}
        writer.set_state("settings", Settings([root], {"deep": options}).to_json())
        identity = casekin.methods.METHODS["deep"](**options).identity
        edition = writer.add_edition("deep", identity, {}, count, descriptors[0]).id
        for start in range(0, count, BATCH):
            code = labelling.classes[ids[start // BATCH % len(ids) * 37 % len(ids)]]
            label, members = (
                labelling.column.cells[code],
                descriptors[labelling.classes[ids] == code],
            )
            mean = members.mean(axis=0, dtype=np.float32)
            mixes = random.standard_normal((BATCH, len(members)), np.float32) / len(members) ** 0.5
            batch = []
            for number, row in enumerate(mean + mixes @ (members - mean), start):
                file = FileRecord(f"{root}/{number:07}.jpg", root, 1, 1, IMAGE, {}, frames=1)
                digest = int(random.integers(2**63))
                picture = Picture(0, 384, 384, Box(0, 0, 384, 384), digest, False, thumbnail)
                details = {"patches": draw_patches()} if draw_patches else {}
                batch.append((file, [DescribedImage(picture, {edition: row}, {edition: details})]))
                cells = (
                    f"{number:07}.jpg",
                    f"p{number // 2}",
                    label.split()[0],
                    label,
                    number % 100,
                )
                names = ("path", "patient", "modality", "label", "site")
                rows.append(dict(zip(names, cells, strict=True)))
            with writer.transaction():
                for file, _ in batch:
                    writer.save_file(file)
            writer.save_images(batch)
    return rows
