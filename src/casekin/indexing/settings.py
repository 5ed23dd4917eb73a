"""The choices that an index remembers from run to run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, Self

from casekin.errors import CasekinError
from casekin.labels import LabelOptions, Table, read_table
from casekin.methods import NCD, method_named, owner_of
from casekin.sources import Places, absolute, check_viewer


@dataclass(frozen=True)
class Settings:
    sources: Sequence[str] = ()
    methods: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each method's options, in the order in which the methods were added."""
    labels: LabelOptions = field(default_factory=LabelOptions)
    include: Sequence[str] = ()
    exclude: Sequence[str] = ()
    only_labelled: bool = False
    max_frames: int = 0
    """0 for all."""
    viewer: str = ""
    outlines: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Each table or folder of masks, and the sources that it came with."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any] | None) -> Self:
        if not stored:
            return cls()
        labels = {name: _tuples(value) for name, value in stored["labels"].items()}
        return cls(**{**stored, "labels": LabelOptions(**labels)})

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def changed(self, sources: Sequence[str], methods: Sequence[str], **choices: Any) -> Self:
        """These settings with more sources and methods, and with every choice that is not None."""
        given = {name: value for name, value in choices.items() if value is not None}
        own = {f.name: given.pop(f.name) for f in fields(self) if f.name in given}
        labels = {f.name: given.pop(f.name) for f in fields(LabelOptions) if f.name in given}
        if own.get("max_frames", 0) < 0:
            raise CasekinError("--max-frames must be 1 or more, or 0 for every frame.")

        if "outlines" in own:
            own["outlines"] = self._with_outlines(own["outlines"], sources or self.sources)
        if own.get("viewer"):
            check_viewer(own["viewer"])

        options = {name: dict(chosen) for name, chosen in self.methods.items()}
        for name in methods or options or ["deep"]:
            options.setdefault("fmir" if name == NCD else name, {})
        for option, value in given.items():
            owner = owner_of(option)
            if owner not in options:
                raise CasekinError(
                    f"--{option.replace('_', '-')} is an option of {owner}, which this index "
                    f"does not hold. Add --methods {owner}."
                )
            options[owner][option] = value
        for name, chosen in options.items():
            method_named(name, chosen)
        return replace(
            self,
            sources=Places([*self.sources, *sources]).outermost(),
            methods=options,
            labels=replace(self.labels, **labels),
            **own,
        )

    def admits(self, path: str, root: str) -> bool:
        included = not self.include or _matches(path, root, self.include)
        return included and not self.excludes(path, root)

    def excludes(self, path: str, root: str) -> bool:
        # Masks that lie among the images themselves are known by their names and pixels.
        masks = self.outlines and Places(self.outlines).holding(path)
        if masks and len(masks) > len(root):
            return True
        return bool(self.exclude) and _matches(path, root, self.exclude)

    def _with_outlines(self, given: Sequence[str], named: Sequence[str]) -> dict[str, list[str]]:
        """Like tables, given outlines replace those that came with the same sources."""
        holding = Places(named).holding
        kept = {
            p: list(roots) for p, roots in self.outlines.items() if not all(map(holding, roots))
        }
        return kept | {path: Places([*kept.get(path, ()), *named]).outermost() for path in given}


@dataclass(frozen=True)
class KeptTable:
    """A label table, kept whole so that the index outlives the file."""

    path: str | None
    sources: Sequence[str]
    """The sources that it came with."""
    json: str


Tables = list[tuple[KeptTable, Table]]


def current_tables(
    kept: Sequence[KeptTable], given: Sequence[Any] | None, sources: Sequence[str]
) -> Tables:
    """Read the tables of a run. Given ones replace those that came with the same sources."""
    paths = [absolute(t) if isinstance(t, str | os.PathLike) else None for t in given or ()]
    found: list[tuple[str | None, Sequence[str], Table]] = []
    for old in kept:
        elsewhere = not all(map(Places(sources).holding, old.sources))
        if old.path and old.path in paths:
            sources = Places([*sources, *old.sources]).outermost()
        elif given is None or elsewhere:
            on_disk = old.path and Path(old.path).is_file()
            table = read_table(old.path) if on_disk else Table.from_json(old.json)
            found.append((old.path, old.sources, table))
    for place, (path, source) in enumerate(zip(paths, given or (), strict=True)):
        if path is None or path not in paths[:place]:
            found.append((path, sources, read_table(path or source)))
    return [(KeptTable(path, roots, table.to_json()), table) for path, roots, table in found]


def follow_moves(
    tables: Tables, sources: Sequence[str], named: Sequence[str], *, replaced: bool
) -> Tables:
    """A table whose sources have moved to the `named` ones goes along, unless it was `replaced`."""
    holding = Places(sources).holding
    return [
        (kept if any(map(holding, kept.sources)) else replace(kept, sources=named), table)
        for kept, table in tables
        if not replaced or any(map(holding, kept.sources))
    ]


def _matches(path: str, root: str, patterns: Sequence[str]) -> bool:
    """Whether a pattern fits the file or a folder above it: by name, or by any end of its path."""
    whole = path.replace(os.sep, "/").lower()
    start = len(root if path.startswith(root) else root.partition("?")[0])  # a narrowed PACS
    below = whole[start:] or whole[whole.rindex("/") :]
    for pattern in patterns:
        wanted = pattern.replace("\\", "/").removeprefix("./").rstrip("/").lower()
        text, wanted = (whole, wanted) if Path(pattern).is_absolute() else (below, f"*/{wanted}")
        if fnmatch(text, wanted) or fnmatch(text, f"{wanted}/*"):
            return True
    return False


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value
