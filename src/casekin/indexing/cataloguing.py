"""Building the catalogue: each image's case, patient group, fold and columns."""

from array import array
from collections.abc import Mapping, Sequence

import numpy as np

from casekin.arrays import Array, Arrays, Integers
from casekin.indexing.patients import Patients, identify_patients
from casekin.indexing.selection import Case, LabelFacts, Member
from casekin.store.bundles import pack_json
from casekin.store.catalogue import FOLDS, listed_key, patient_key, stratum_of


def build_catalogue(cases: Sequence[Case], images: Array, size: int, facts: LabelFacts) -> Arrays:
    """`images` is `Reader.images()`, with ids below `size`. Every file of `cases` has one."""
    members = [member for case in cases for member in case]
    patients = identify_patients(cases)
    file_ids = np.fromiter((member.file.id for member in members), np.int64, len(members))
    place_of = np.full(max(file_ids.max(initial=0), images["file"].max(initial=0)) + 1, -1)
    place_of[file_ids] = np.arange(len(members))
    images = images[place_of[images["file"]] >= 0]
    ids, member_of = images["id"], place_of[images["file"]]
    case_of_member = np.repeat(np.arange(len(cases)), [len(case) for case in cases])
    case_of = case_of_member[member_of]
    digests = np.ascontiguousarray(images["digest"]).view("<u8")

    def by_id(values: Array, dtype: type) -> Array:
        spread: Array = np.zeros(size, dtype)
        spread[ids] = values
        return spread

    # Every scanner makes the same blank frames, so those are nobody's copies.
    pictures = (digests[~images["blank"]], case_of[~images["blank"]])
    names, aliases = _keys(members, case_of_member, patients)
    group_of_case, group_names = _join(len(cases), names, pictures, (digests, case_of))
    group_of = group_of_case[case_of]
    keys, owners = _together(names, aliases, pictures, _listed(facts.absent_patients, names))
    key_order = np.argsort(keys, kind="stable")
    order = np.lexsort((images["frame"], member_of, group_of))

    identified = np.array([bool(patients.ids(member)) for member in members], bool)
    named = {one for member in members for one in patients.ids(member)}
    strata: dict[tuple[str, ...], int] = {}
    stratum = [strata.setdefault(tuple(stratum_of(m.columns)), len(strata)) for m in members]
    columns = list({name: None for member in members for name in member.columns})
    arrays = {
        "present": by_id(np.full(len(ids), True), np.bool_),
        "case": by_id(case_of, np.int32),
        "group": by_id(group_of, np.int32),
        "fold": by_id(group_names[group_of] % FOLDS, np.int8),
        "stratum": by_id(np.array(stratum)[member_of], np.int32),
        "digest": by_id(digests, np.uint64),
        "blank": by_id(images["blank"], np.bool_),
        "identified": by_id(identified[member_of], np.bool_),
        "width": by_id(images["width"], np.int32),
        "height": by_id(images["height"], np.int32),
        "members": ids[order],
        "member_starts": np.searchsorted(group_of[order], np.arange(len(group_names) + 1)),
        "keys": keys[key_order],
        "key_groups": group_of_case[owners[key_order]].astype(np.int32),
    }
    for place, name in enumerate(columns):
        cells = {"": 0}
        codes = [cells.setdefault(m.columns.get(name, ""), len(cells)) for m in members]
        arrays[f"column/{place}/codes"] = by_id(np.array(codes)[member_of], np.int32)
        arrays[f"column/{place}/cells"] = pack_json(list(cells))
    arrays["facts"] = pack_json(
        {
            "files": len(members),
            "images": len(ids),
            "cases": len(cases),
            "patients": len(named) + len(np.unique(group_of[~identified[member_of]])),
            "columns": columns,
            "strata": list(strata),
            "label_column": facts.column,
            "several_findings": facts.several_findings,
            "positive": facts.positive,
            "notes": patients.notes,
        }
    )
    return arrays


Keyed = tuple[Array, Integers]
"""Keys, and the case that has each."""


def _keys(members: Sequence[Member], case_of: Integers, patients: Patients) -> list[Keyed]:
    """The keys that name each case's patient, and the aliases that only recognise a query."""
    found: list[Keyed] = []
    for keys_of in (patients.keys, patients.aliases):
        keys, cases = array("Q"), array("q")
        for member, case in zip(members, case_of.tolist(), strict=True):
            for key in keys_of(member):
                keys.append(key)
                cases.append(case)
        found.append((np.array(keys, np.uint64), np.array(cases, np.int64)))
    return found


def _listed(absent_patients: Mapping[str, str], names: Keyed) -> Keyed:
    """The names of held-out files that belong to one indexed patient."""
    if not absent_patients:
        return names[0][:0], names[1][:0]
    patients: dict[int, str | None] = {}
    for cell, patient in absent_patients.items():
        key = listed_key(cell)
        patients[key] = patient if patients.get(key, patient) == patient else None
    case_of = dict(zip(names[0].tolist(), names[1].tolist(), strict=True))
    cases = {key: case_of.get(patient_key(one)) for key, one in patients.items() if one}
    found = {key: case for key, case in cases.items() if case is not None}
    return np.fromiter(found, np.uint64), np.fromiter(found.values(), np.int64)


def _together(*keyed: Keyed) -> Keyed:
    return np.concatenate([keys for keys, _ in keyed]), np.concatenate([c for _, c in keyed])


def _join(cases: int, names: Keyed, pictures: Keyed, digests: Keyed) -> tuple[Integers, Array]:
    """Group cases that share a name or a picture. Return their groups, and each group's number.

    That number is its lowest name, or else its lowest digest. It decides the fold, which thus
    stays the same when other patients come and go.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    keys, owners = _together(names, pictures)
    order = np.argsort(keys)
    same = np.flatnonzero(keys[order][1:] == keys[order][:-1])
    ends = owners[order[same]].astype(np.int32), owners[order[same + 1]].astype(np.int32)
    links = coo_array((np.ones(len(same), bool), ends), shape=(cases, cases))
    count, component = connected_components(links, directed=False)

    unnamed = np.iinfo(np.uint64).max
    by_name, by_digest = np.full((2, count), unnamed, np.uint64)
    np.minimum.at(by_name, component[names[1]], names[0])
    np.minimum.at(by_digest, component[digests[1]], digests[0])
    numbers, group = np.unique(np.where(by_name < unnamed, by_name, by_digest), return_inverse=True)
    return group[component], numbers
