import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from casekin.errors import CasekinError
from casekin.methods.fmir import DISTANCES, FuzzyScan, fuzzy_distances
from tests.methods.fmir import twins

every_distance = pytest.mark.parametrize("name", DISTANCES)


def test_the_worked_example():
    found = [fuzzy_distances([1, 0.5, 0], [0.5, 0.5, 0.25], name).item() for name in DISTANCES]
    assert found == pytest.approx([0.75, 1.25, 1.75, 1.75, 1.35, 13 / 12])


@every_distance
@given(twins.signature, twins.signature)
def test_distances_follow_the_formulas_and_are_never_below_manhattan(name, a, b):
    found = fuzzy_distances(a, b, name).item()
    assert found == pytest.approx(twins.delta(a, b, name), abs=2e-6)
    assert found >= np.abs(a - b).sum() - 2e-6


@every_distance
def test_long_signatures_keep_their_digits_next_to_one(name):
    signatures = 1 - twins.random_signatures(0, 20, 203) ** 20
    found = fuzzy_distances(signatures[0], signatures, name)
    assert found == pytest.approx(twins.delta(signatures[0], signatures, name), abs=3e-5)


@every_distance
def test_crisp_signatures_give_the_hamming_distance(name):
    bits = np.random.default_rng(0).random((30, 40)) < 0.5
    assert fuzzy_distances(bits[0], bits, name).tolist() == (bits != bits[0]).sum(axis=1).tolist()


@every_distance
@given(twins.signature, twins.seeds, st.integers(0, 40), st.integers(0, 45))
def test_the_scan_equals_sorting_everything(name, query, seed, count, k):
    signatures, rules = twins.random_signatures(seed, count), twins.random_rules(seed, 99)
    ids = np.random.default_rng(seed).permutation(99)[:count]
    found = FuzzyScan(signatures, name, ids=ids).search(query, k, **rules)
    expected = twins.ranked(fuzzy_distances(query, signatures, name), ids, k, **rules)
    assert tuple(part.tolist() for part in found) == expected


def test_each_query_of_a_batch_gets_its_row():
    signatures = np.eye(4)
    distances, ids = FuzzyScan(signatures).search(signatures[[2, 0]], 2)
    assert ids.tolist() == [[2, 0], [0, 1]]
    assert distances.tolist() == [[0, 2], [0, 2]]


@given(twins.signature, twins.seeds)
def test_the_scan_finds_all_that_contain_a_query(query, seed):
    signatures = twins.random_signatures(seed, 200)
    expected = np.flatnonzero((signatures >= query).all(axis=1))
    assert FuzzyScan(signatures).containing(query).tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FuzzyScan(np.eye(2), "cosine"), "Choose one of minmax, algebraic"),
        (lambda: FuzzyScan(np.eye(2) * 2), "must lie in 0..1"),
        (lambda: FuzzyScan(np.eye(2), ids=[3, 3]), "its own id"),
        (lambda: FuzzyScan(np.eye(2)).search([0, np.nan], 1), "must lie in 0..1"),
        (lambda: FuzzyScan(np.eye(2)).search([0, 0, 0], 1), "rows of 2 memberships"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(CasekinError, match=message):
        call()


def test_a_filter_that_is_too_short_is_not_read_past_its_end():
    with pytest.raises(IndexError):
        FuzzyScan(np.eye(3)).search(np.eye(3), 1, allowed=np.ones(2, bool))
