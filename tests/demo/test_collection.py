import csv
from collections import Counter

import numpy as np
import pydicom
import pytest

from casekin import CasekinError, read_image
from casekin.demo import draw_collection


def rows_of(table):
    return list(csv.DictReader(table.read_text().splitlines()))


def test_each_patient_has_two_views_and_the_query_is_a_stranger(drawn):
    rows = rows_of(drawn.labels)
    assert {drawn.folder / row["path"] for row in rows} == set(drawn.images.iterdir())
    assert Counter(row["label"] for row in rows) == {"normal": 32, "benign": 32, "malignant": 32}
    headers = [read_image(drawn.folder / row["path"]).header.fields for row in rows]
    assert [header["patient"] for header in headers] == [row["patient"] for row in rows]
    patients = {row["patient"] for row in rows}
    views = {(header["patient"], header["view"]) for header in headers}
    assert views == {(patient, view) for patient in patients for view in ("CC", "MLO")}
    assert read_image(drawn.query).header.fields["patient"] not in patients


def test_the_files_are_12_bit_and_say_that_they_are_synthetic(drawn):
    dataset = pydicom.dcmread(drawn.query)
    assert (dataset.SyntheticData, dataset.BitsStored, dataset.BitsAllocated) == ("YES", 12, 16)
    assert len(np.unique(dataset.pixel_array)) > 1000


def test_every_mass_is_outlined_where_it_lies(drawn):
    outlines = rows_of(drawn.outlines)
    abnormal = [row["path"] for row in rows_of(drawn.labels) if row["label"] != "normal"]
    assert [row["path"] for row in outlines] == abnormal
    for row in outlines:
        pixels = read_image(drawn.folder / row["path"]).pixels
        down, across = np.indices(pixels.shape)
        away = np.hypot(across - int(row["x"]), down - int(row["y"])) / int(row["radius"])
        assert pixels[away < 0.7].mean() > pixels[(away > 1.5) & (away < 2)].mean() + 30


def test_a_second_drawing_adds_the_same_files_and_replaces_none(drawn, copied):
    copied.query.unlink()
    copied.labels.write_text("my own")
    draw_collection(copied.folder)
    assert copied.query.read_bytes() == drawn.query.read_bytes()
    assert copied.labels.read_text() == "my own"


@pytest.mark.parametrize("name", ["", "labels.csv"])
def test_a_folder_or_file_of_someone_else_is_refused(tmp_path, name):
    (tmp_path / "labels.csv").write_text("mine")
    with pytest.raises(CasekinError, match="--folder"):
        draw_collection(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
