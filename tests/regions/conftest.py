import shutil

import pytest

import casekin
from tests.regions.spots import draw_spots


@pytest.fixture(scope="session")
def spots(tmp_path_factory):
    return draw_spots(tmp_path_factory.mktemp("spots"), 48)


@pytest.fixture(scope="session")
def outlined(spots):
    """An index that has learned the spots. Leave it as it is."""
    index = casekin.Index(spots.folder / "index", progress=False)
    index.add(spots.images, labels=spots.labels, outlines=spots.outlines)
    return index


@pytest.fixture
def changeable(outlined, tmp_path):
    return casekin.Index(shutil.copytree(outlined.path, tmp_path / "copy"), progress=False)


@pytest.fixture
def few(tmp_path):
    """Too few patients to learn from, and so quick to index."""
    return draw_spots(tmp_path, 6)
