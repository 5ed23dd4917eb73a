import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_the_wheel_holds_every_source_file_and_runs_outside_the_checkout(pictures, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
        packed = set(wheel.namelist())
    sources = (ROOT / "src" / "casekin").rglob("*")
    wanted = {p for p in sources if p.is_file() and "__pycache__" not in p.parts}
    assert {p.relative_to(ROOT / "src").as_posix() for p in wanted} <= packed

    def python(*arguments):  # the working folder comes first on the path, and holds the wheel
        return subprocess.check_output([sys.executable, *arguments], cwd=tmp_path, text=True)

    pictures(2)
    assert python("-c", "import casekin; print(casekin.__file__)").startswith(str(tmp_path))
    python("-m", "casekin", "index", "images", "--labels", "labels.csv")
    assert "p01" in python("-m", "casekin", "search", "images/000.png", "--sheet", "similar.png")
