import numpy as np
import pytest

import casekin
from tests.drawing import save, texture, write_table

PATIENTS = 150


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Ill patients have larger images, and columns that betray them in several ways."""
    folder, random, rows = tmp_path_factory.mktemp("shortcuts"), np.random.default_rng(0), []
    for number in range(2 * PATIENTS):
        patient, ill = number // 2, number >= PATIENTS
        if number % 2 == 0:
            ward = random.integers(75)
        path = save(folder / f"a/{number}.png", texture("normal", number, 24 if ill else 16))
        rows.append(
            {
                "path": path,
                "patient": patient,
                "accession id": number,
                "diagnosis": "ill" if ill else "well",
                "site id": int(ill) if random.random() < 0.7 else random.integers(2),
                "age": f"{random.normal(50 + 20 * ill, 10):03.0f}Y",
                "grade": random.integers(3) + 2 * ill,
                "code": "x" if ill else "y",
                "noise": random.normal(),
                "bed": f"bed {ward} {patient}",
                "signs": "|".join(["cough"] * ill + ["rash"] * (patient % 2)) or "No Finding",
            }
        )
    index = casekin.Index(folder / "index", progress=False)
    index.add(folder / "a", labels=write_table(folder / "t.csv", rows), methods="frar")
    return index


def test_columns_that_predict_the_label_are_found_and_told_apart(collection):
    shortcuts = collection.audit().shortcuts
    assert [(shortcut.column, shortcut.origin) for shortcut in shortcuts] == [
        ("image size", "acquisition"),
        ("site id", "acquisition"),
        ("age", "other"),
        ("code", "diagnosis"),
        ("signs", "diagnosis"),
        ("grade", "diagnosis"),
    ]
    assert (shortcuts[0].score, shortcuts[0].chance) == (1, 0.5)
    assert shortcuts[1].score == pytest.approx(0.85, abs=0.06)


def test_each_of_several_findings_is_checked_by_itself(collection):
    shortcuts = collection.audit(label_column="signs").shortcuts
    found = {s.finding: s.measure for s in shortcuts if s.column == "site id"}
    assert found["cough"] == "AUC"
    assert "rash" not in found
    assert "signs" not in {shortcut.column for shortcut in shortcuts}


def test_a_filter_can_take_a_shortcut_away(collection):
    assert "site id" not in {s.column for s in collection.audit(where="site id=1").shortcuts}
    assert collection.audit(where="code=x").unchecked["shortcuts"] == "all labels are the same"
