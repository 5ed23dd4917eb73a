import shutil

import pytest

from casekin.demo import draw_collection


@pytest.fixture(scope="session")
def drawn(tmp_path_factory):
    """Leave it as it is."""
    return draw_collection(tmp_path_factory.mktemp("drawn"))


@pytest.fixture
def copied(drawn, tmp_path):
    """A copy where the command looks for one, which saves drawing it again."""
    return draw_collection(shutil.copytree(drawn.folder, tmp_path / "casekin-demo"))
