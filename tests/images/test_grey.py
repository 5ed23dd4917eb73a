"""The grey pipeline, and what search sees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pydicom import uid

from casekin.images import read_image
from casekin.images.grey import Pipeline, Rescale, Window

STEPS = np.array([[0, 100, 200, 300, 400]], np.uint16)
STRETCHED = [0, 64, 128, 191, 255]


def frame(source):
    return read_image(source).frame()


def row(source):
    return frame(source).shown[0].tolist()


@given(
    st.sampled_from(["u1", "i1", "u2", "i2", "i4"]).flatmap(lambda kind: arrays(kind, (5, 7))),
    st.sampled_from([-2.0, 0.5, 1.0]),
    st.integers(-300, 300),
    st.integers(2, 70000),
)
def test_the_lookup_table_equals_the_standards_formula(stored, slope, centre, width):
    real = stored * slope - 10
    expected = np.clip((real - (centre - 0.5)) / (width - 1) + 0.5, 0, 1) * 255
    found = Pipeline(Rescale(slope, -10)).render(stored, Window(centre, width))
    assert np.abs(found - expected).max() <= 0.5001


@pytest.mark.parametrize(
    ("elements", "expected"),
    [
        ({}, STRETCHED),
        ({"WindowCenter": 200.5, "WindowWidth": 201}, [0, 0, 128, 255, 255]),
        ({"WindowCenter": [200.5, 50], "WindowWidth": [201, 10]}, [0, 0, 128, 255, 255]),
        ({"WindowCenter": [9000, 200.5], "WindowWidth": [10, 201]}, [0, 0, 128, 255, 255]),
        (
            {"WindowCenter": 200, "WindowWidth": 400, "VOILUTFunction": "SIGMOID"},
            [30, 69, 128, 186, 225],
        ),
        (
            {"WindowCenter": 101, "WindowWidth": 4, "VOILUTFunction": "LINEAR_EXACT"},
            [0, 64, 255, 255, 255],
        ),
        (
            {"RescaleSlope": 2, "RescaleIntercept": -400, "WindowCenter": 0.5, "WindowWidth": 401},
            [0, 0, 128, 255, 255],
        ),
        ({"RescaleSlope": -1, "RescaleIntercept": 400}, STRETCHED[::-1]),
        ({"RescaleSlope": 0}, STRETCHED),
        ({"PhotometricInterpretation": "MONOCHROME1"}, STRETCHED[::-1]),
        (
            {"PhotometricInterpretation": "MONOCHROME1", "PresentationLUTShape": "INVERSE"},
            STRETCHED[::-1],
        ),
        (
            {"PhotometricInterpretation": "MONOCHROME1", "WindowCenter": 100.5, "WindowWidth": 201},
            [255, 128, 0, 0, 0],
        ),
    ],
)
def test_rescale_window_and_inversion_apply_in_order(dicom, elements, expected):
    assert row(dicom(STEPS, **elements)) == expected


@pytest.mark.parametrize(
    ("centre", "width"), [("", ""), (0, 0), (100, -5), (90000, 10), (0, 1e12), (100, None)]
)
def test_a_nonsensical_window_is_ignored(dicom, centre, width):
    assert row(dicom(STEPS, WindowCenter=centre, WindowWidth=width)) == STRETCHED


def test_a_window_that_is_not_a_number_is_ignored(dicom):
    file = dicom(STEPS, WindowCenter="123456", WindowWidth=10)
    assert row(file.replace(b"123456", b"12,5ab")) == STRETCHED


@pytest.mark.parametrize("stated_bits", [12, 16])
@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_modality_lut_feeds_a_voi_lut_which_outranks_the_window(dicom, stated_bits, syntax):
    def table(first, bits, *entries):
        data = np.array(entries, "<u2").tobytes()
        return [{"LUTDescriptor": ("US", [len(entries), first, bits]), "LUTData": ("OW", data)}]

    file = dicom(
        np.array([[0, 1, 2, 3, 9]], np.uint16),
        syntax,
        ModalityLUTSequence=table(1, 16, 12, 10, 11),
        VOILUTSequence=table(10, stated_bits, 0, 819, 4095),
        WindowCenter=11,
        WindowWidth=50,
    )
    assert row(file) == [255, 255, 0, 51, 51]


def test_each_frame_takes_its_own_rescale_and_the_shared_window(dicom):
    file = dicom(
        np.stack([STEPS, STEPS]),
        SharedFunctionalGroupsSequence=[
            {"FrameVOILUTSequence": [{"WindowCenter": 200.5, "WindowWidth": 401}]}
        ],
        PerFrameFunctionalGroupsSequence=[
            {"PixelValueTransformationSequence": [{"RescaleSlope": 1, "RescaleIntercept": shift}]}
            for shift in (0, 200)
        ],
    )
    shown = [each.shown[0].tolist() for each in read_image(file).read()]
    assert shown == [STRETCHED, [128, 191, 255, 255, 255]]


@pytest.mark.parametrize("padding", [("SS", -2000), ("US", 63536)])
def test_padding_is_black_and_does_not_set_the_range(dicom, padding):
    values = np.array([[-2000, 0, 100, 200, 300, 400]], np.int16)
    assert row(dicom(values, PixelPaddingValue=padding)) == [0, *STRETCHED]


def test_a_padding_range_is_black_in_an_inverted_picture_too(dicom):
    file = dicom(
        np.array([[4000, 4095, 0, 100, 200, 300, 400]], np.uint16),
        PhotometricInterpretation="MONOCHROME1",
        PixelPaddingValue=("US", 4095),
        PixelPaddingRangeLimit=("US", 4000),
    )
    assert row(file) == [0, 0, *STRETCHED[::-1]]


def test_unused_bits_are_dropped(dicom):
    overlaid = STEPS | np.array([0x8000, 0, 0x1000, 0, 0], np.uint16)
    assert row(dicom(overlaid, BitsStored=12, HighBit=11)) == STRETCHED
    assert row(dicom(STEPS << 4 | 5, BitsStored=12, HighBit=15)) == STRETCHED
    unextended = (STEPS.astype(np.int16) - 200) & 0x0FFF
    assert row(dicom(unextended, BitsStored=12, HighBit=11)) == STRETCHED


def test_monochrome1_and_its_twin_are_copies(dicom, scan, grey):
    for values, top in ((scan, 4095), (grey, 255)):
        twin = frame(dicom(top - values, PhotometricInterpretation="MONOCHROME1"))
        assert twin.digest == frame(values).digest
        assert np.array_equal(twin.shown, frame(values).shown)


def test_a_ct_slice_finds_itself_whatever_its_window(dicom, scan):
    scan[:10] = 24
    lung, bone = (
        frame(dicom(scan, RescaleIntercept=-1024, WindowCenter=centre, WindowWidth=width))
        for centre, width in ((-600, 1500), (400, 1800))
    )
    assert lung.digest == bone.digest == frame(scan.astype(np.int16) - 1024).digest
    assert not np.array_equal(lung.shown, bone.shown)


@pytest.mark.parametrize("densest", [300, 3000])
def test_a_tissue_has_the_same_grey_in_every_ct_slice(densest):
    hounsfield = np.array([[-3024, -1000, -160, 40, 240, densest]], np.int16)
    assert frame(hounsfield).searched[0, :5].tolist() == [0, 0, 64, 128, 191]


def test_signed_values_without_a_peak_at_air_are_not_taken_for_ct():
    phase = np.linspace(-4096, 4096, 101 * 101).reshape(101, 101)
    assert np.abs(frame(phase).searched - (phase + 4096) / 8192 * 255).max() <= 0.51


@pytest.mark.parametrize("side", [1, 14])
def test_a_hot_pixel_or_marker_does_not_flatten_the_picture(scan, side):
    marked = scan.copy()
    marked[20 : 20 + side, 20 : 20 + side] = 65535
    assert np.array_equal(frame(marked).searched, np.where(marked > scan, 255, frame(scan).shown))


def test_a_small_object_on_an_empty_ground_is_not_lost():
    values = np.zeros((1000, 1000), np.uint16)
    values[501, 501] = 900
    assert frame(values).searched[501, 501] == 255


def test_nan_is_black_and_infinity_does_not_set_the_range(dicom):
    values = np.array([[np.nan, -np.inf, np.inf, 0, 0.1, 0.2001, 0.3, 0.4]], np.float32)
    assert row(values) == row(dicom(values)) == [0, 0, 255, *STRETCHED]
    assert frame(np.full((4, 4), np.nan)).blank


def test_the_frames_of_a_file_share_one_range(dicom):
    image = read_image(dicom(np.stack([STEPS, STEPS // 2])))
    assert image.frame(1).searched[0].tolist() == [0, 32, 64, 96, 128]
