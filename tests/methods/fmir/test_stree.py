import numpy as np
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from casekin.errors import CasekinError
from casekin.methods.fmir import DISTANCES, FuzzyScan, STree, fuzzy_distances
from tests.methods.fmir import twins

IDS = 2000


class TreeBesideDictionary(RuleBasedStateMachine):
    @initialize(seed=twins.seeds, count=st.integers(0, 90), capacity=st.integers(4, 7))
    def bulk_load(self, seed, count, capacity):
        self.held = {}
        self.tree = STree.bulk_load(*self.add(seed, count), capacity=capacity)

    def add(self, seed, count):
        signatures = twins.random_signatures(seed, count)
        unused = np.setdiff1d(np.arange(IDS), list(self.held))
        ids = np.random.default_rng(seed).choice(unused, count, replace=False)
        self.held.update(zip(ids.tolist(), signatures, strict=True))
        return signatures, ids

    @rule(seed=twins.seeds, count=st.integers(1, 20))
    def insert(self, seed, count):
        self.tree.insert(*self.add(seed, count))

    @rule(seed=twins.seeds, count=st.integers(1, 40))
    def remove(self, seed, count):
        ids = np.random.default_rng(seed).permutation(list(self.held))[:count]
        self.tree.remove(ids)
        for i in ids:
            del self.held[i]

    @rule()
    def reopen(self):
        arrays = {name: array.copy() for name, array in self.tree.arrays().items()}
        for array in arrays.values():
            array.flags.writeable = False
        self.tree = STree.from_arrays(arrays)

    @rule(query=twins.signature, k=st.integers(1, 12), seed=twins.seeds)
    def search(self, query, k, seed):
        rules = twins.random_rules(seed, IDS)
        signatures = np.reshape(list(self.held.values()), (-1, twins.LENGTH))
        for name in DISTANCES:
            found = self.tree.search(query, k, distance=name, **rules)
            expected = twins.ranked(fuzzy_distances(query, signatures, name), self.held, k, **rules)
            assert tuple(part.tolist() for part in found) == expected

    @rule(query=twins.signature)
    def containing(self, query):
        expected = sorted(i for i, signature in self.held.items() if (signature >= query).all())
        assert self.tree.containing(query).tolist() == expected

    @invariant()
    def is_balanced_half_full_and_tightly_keyed(self):
        arrays = self.tree._nodes._asdict()  # `arrays()` would make every change a copy
        visited = []

        def rows_below(node, level):
            visited.append(node)
            entries = [entry for entry in arrays["entries"][node] if entry >= 0]
            assert arrays["levels"][node] == level
            assert len(entries) >= (arrays["entries"].shape[1] // 2 if node else 2 * bool(level))
            rows = [r for e in entries for r in rows_below(e, level - 1)] if level else entries
            if rows:
                assert (arrays["low"][node] == arrays["signatures"][rows].min(axis=0)).all()
                assert (arrays["high"][node] == arrays["signatures"][rows].max(axis=0)).all()
            return rows

        assert sorted(arrays["ids"][rows_below(0, arrays["levels"][0])]) == sorted(self.held)
        assert len(visited) == np.count_nonzero(arrays["levels"] >= 0)
        assert len(self.tree) == len(self.held)


TestTreeEqualsBruteForce = TreeBesideDictionary.TestCase


@pytest.fixture
def signatures():
    return twins.random_signatures(1, 500, 200)


@pytest.fixture
def tree(signatures):
    return STree.bulk_load(signatures, np.arange(500))


def test_a_saved_tree_opens_without_a_copy_and_its_files_never_change(tree, signatures, tmp_path):
    for name, array in tree.arrays().items():
        np.save(tmp_path / name, array)
    maps = {path.stem: np.load(path, mmap_mode="r") for path in tmp_path.iterdir()}
    opened = STree.from_arrays(maps)
    assert all(np.shares_memory(array, maps[name]) for name, array in opened.arrays().items())
    for name in DISTANCES:
        expected = FuzzyScan(signatures, name).search(signatures[:5], 10)
        np.testing.assert_equal(opened.search(signatures[:5], 10, distance=name), expected)
    opened.remove(3)
    assert 3 not in opened.containing(signatures[3])
    assert 3 in STree.from_arrays(maps).containing(signatures[3])


def test_arrays_already_handed_out_survive_later_changes(tree):
    before = tree.arrays()
    tree.remove(np.arange(400))
    assert len(STree.from_arrays(before)) == 500


def test_removed_signatures_leave_no_trace(tree):
    tree.remove(np.arange(500))
    arrays = tree.arrays()
    assert max(arrays["signatures"].max(), arrays["high"].max()) == 0


def test_a_refused_change_changes_nothing(tree, signatures):
    with pytest.raises(CasekinError, match="already holds id 7"):
        tree.insert(signatures[:2], [900, 7])
    with pytest.raises(CasekinError, match="does not hold id 900"):
        tree.remove([7, 900])
    assert tree.containing(np.zeros(200)).tolist() == list(range(500))


@pytest.mark.parametrize(("node", "entry"), [(0, 0), (0, 10**6), (-1, 500)])
def test_entries_that_loop_or_point_outside_are_refused(tree, node, entry):
    arrays = tree.arrays()
    arrays["entries"][node, 0] = entry
    with pytest.raises(CasekinError, match="damaged"):
        STree.from_arrays(arrays)
