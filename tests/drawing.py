"""Small pictures and DICOM files for the tests. Their labels are made by construction."""

import csv
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import pydicom
from pydicom.uid import CTImageStorage, ExplicitVRLittleEndian, generate_uid
from scipy.ndimage import gaussian_filter

GRAINS = {"benign": (0.7, 5), "malignant": (5, 0.7), "normal": (2.5, 2.5)}


def texture(label, seed, side=64):
    """Noise that is smoothed in a direction of the label's own."""
    noise = gaussian_filter(np.random.default_rng(seed).normal(size=(side, side)), GRAINS[label])
    return np.clip(128 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(pixels).save(path)
    return path


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@dataclass(frozen=True)
class Pictures:
    images: Path
    table: Path
    rows: list

    def path(self, number):
        return self.table.parent / self.rows[number]["path"]


def draw_pictures(folder, patients=36, seed=0):
    """Two views of each patient, with the columns path, patient, view and label."""
    rows = []
    for number in range(2 * patients):
        label = list(GRAINS)[number // 2 % len(GRAINS)]
        name = f"images/{number:03}.png"
        save(folder / name, texture(label, (seed, number)))
        view = ("CC", "MLO")[number % 2]
        rows.append({"path": name, "patient": f"p{number // 2:02}", "view": view, "label": label})
    return Pictures(folder / "images", write_table(folder / "labels.csv", rows), rows)


def dicom(path, pixels, **elements):
    """A CT slice, or a clip if `pixels` has three axes, unless `elements` say otherwise."""
    dataset = pydicom.Dataset()
    dataset.set_pixel_data(np.ascontiguousarray(pixels), "MONOCHROME2", 8 * pixels.itemsize)
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    uids = {f"{level}InstanceUID": generate_uid() for level in ("Study", "Series", "SOP")}
    dataset.update({"SOPClassUID": CTImageStorage, "Modality": "CT", **uids, **elements})
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def series(folder, slices, **elements):
    """One file a slice, named in the opposite order to their positions."""
    shared = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid(), **elements}
    return [
        dicom(
            folder / f"{len(slices) - place:03}.dcm",
            pixels,
            ImagePositionPatient=[0, 0, 2 * place],
            ImageOrientationPatient=[1, 0, 0, 0, 1, 0],
            **shared,
        )
        for place, pixels in enumerate(slices)
    ]
