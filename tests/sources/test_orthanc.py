import subprocess
import sys
from pathlib import Path

import pytest

from tests.sources.orthanc import ISOLATE, what_is_missing


def test_casekin_works_with_a_real_orthanc(tmp_path):
    if missing := what_is_missing():
        pytest.skip(missing)
    cases = Path(__file__).with_name("orthanc_cases.py")
    command = [*ISOLATE, sys.executable, "-m", "pytest", cases, "--basetemp", tmp_path / "cases"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
