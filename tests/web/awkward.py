"""A small collection of the cases that need special care."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pydicom
from pydicom.uid import UltrasoundImageStorage

import casekin
from tests.drawing import dicom, save, series, texture, write_table

MARKUP = '<img src=x onerror="document.title=1">'
FORMULA = "=1+1"
ULTRASOUND_CROP = [10, 30, 80, 60]


@dataclass(frozen=True)
class Cases:
    index: casekin.Index
    folder: Path
    slices: list

    def id_of(self, name):
        return next(record.id for record in self.index.records() if record.path.endswith(name))


def index_awkward_cases(root):
    folder = root / "images"
    labels = {"markup.png": MARKUP, "formula.png": FORMULA, "gone.png": "x", "swapped.png": "x"}
    for number, name in enumerate(labels):
        save(folder / name, texture("normal", number))
    slices = series(folder / "ct", [texture("benign", 10 + n) for n in range(5)], PatientID="ct")
    dicom(folder / "clip.dcm", np.stack([texture("malignant", 20 + n) for n in range(9)]))

    scan = texture("benign", 30, side=100) // 2
    scan[:25] = 255  # the banner
    region = pydicom.Dataset()
    x, y, width, height = ULTRASOUND_CROP
    region.RegionSpatialFormat = region.RegionDataType = 1
    region.RegionLocationMinX0, region.RegionLocationMaxX1 = x, x + width - 1
    region.RegionLocationMinY0, region.RegionLocationMaxY1 = y, y + height - 1
    dicom(
        folder / "ultrasound.dcm",
        scan,
        Modality="US",
        SOPClassUID=UltrasoundImageStorage,
        SequenceOfUltrasoundRegions=[region],
    )

    rows = [{"path": f"images/{name}", "label": label} for name, label in labels.items()]
    index = casekin.Index(root / "index", progress=False)
    index.add(
        folder,
        labels=write_table(root / "labels.csv", rows),
        methods="frar",
        viewer="http://127.0.0.1/viewer?study={study_uid}",
    )
    (folder / "gone.png").unlink()
    save(folder / "swapped.png", texture("benign", 99))
    return Cases(index, folder, slices)
