import io

import numpy as np
import PIL.Image
import pytest
from pydicom import Dataset, FileMetaDataset, dcmwrite, uid
from pydicom.encaps import encapsulate


def fill(dataset, elements):
    """Set elements by keyword. A list of dicts is a sequence, and None removes an element."""
    for keyword, value in elements.items():
        if value is None:
            dataset.pop(keyword, None)
        elif isinstance(value, list) and isinstance(value[0], dict):
            setattr(dataset, keyword, [fill(Dataset(), item) for item in value])
        elif isinstance(value, tuple):
            dataset.add_new(keyword, *value)
        else:
            setattr(dataset, keyword, value)
    return dataset


@pytest.fixture(scope="session")
def dicom():
    """Makes a DICOM file's bytes. `coded` holds the frames, already compressed for `syntax`."""

    def make(values, syntax=uid.ExplicitVRLittleEndian, coded=None, fragments=1, **elements):
        coloured = values.ndim > 2 and values.shape[-1] == 3
        *frames, rows, columns = values.shape[:-1] if coloured else values.shape
        order = "<" if syntax.is_little_endian else ">"
        data = values.astype(values.dtype.newbyteorder(order)).tobytes()
        if coded:
            data = encapsulate([bytes(frame) for frame in coded], fragments, has_bot=False)
        defaults = {
            "SOPClassUID": uid.SecondaryCaptureImageStorage,
            "SOPInstanceUID": "1.2.3.4",
            "Rows": rows,
            "Columns": columns,
            "NumberOfFrames": frames[0] if frames else None,
            "SamplesPerPixel": 3 if coloured else 1,
            "PhotometricInterpretation": "RGB" if coloured else "MONOCHROME2",
            "BitsAllocated": 8 * values.itemsize,
            "BitsStored": 8 * values.itemsize,
            "PixelRepresentation": int(values.dtype.kind == "i"),
            "FloatPixelData" if values.dtype.kind == "f" else "PixelData": data,
        }
        dataset = fill(Dataset(), defaults | elements)
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = syntax
        if syntax == uid.RLELossless:
            dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
            dataset.PlanarConfiguration = 0
            dataset.compress(syntax)
        stream = io.BytesIO()
        dcmwrite(stream, dataset, enforce_file_format=True)
        return stream.getvalue()

    return make


@pytest.fixture(scope="session")
def saved():
    """Makes the bytes of a file that Pillow writes."""

    def save(picture, kind, **options):
        if isinstance(picture, np.ndarray):
            picture = PIL.Image.fromarray(picture)
        stream = io.BytesIO()
        picture.save(stream, kind, **options)
        return stream.getvalue()

    return save


@pytest.fixture
def scan():
    """A noisy 12-bit picture of 48 rows and 64 columns, with no symmetry."""
    rows, columns = np.mgrid[:48, :64]
    noise = np.random.default_rng(0).integers(0, 200, rows.shape)
    return (100 + 25 * rows + 40 * columns + noise).astype(np.uint16)


@pytest.fixture
def grey(scan):
    return (scan >> 4).astype(np.uint8)


@pytest.fixture
def rgb(grey):
    return np.dstack([grey, grey[::-1], grey[:, ::-1]])
