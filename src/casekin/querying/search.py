"""One search, under the rules that keep its answer honest."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from casekin.arrays import Mask
from casekin.errors import CasekinError
from casekin.images import Frame
from casekin.judging.judge import Judge
from casekin.judging.panel import NEW_PATIENT
from casekin.methods import NCD
from casekin.methods.protocol import Lookup
from casekin.neighbours import distances_between
from casekin.progress import Progress
from casekin.querying import textures
from casekin.querying.answer import answer_from, competing_labels
from casekin.querying.options import SearchOptions
from casekin.querying.query import Query
from casekin.querying.retrieval import Prepared, Retriever, Verdict
from casekin.querying.snapshot import Snapshot
from casekin.querying.subjects import Subjects
from casekin.ranking.listing import Ranking
from casekin.results import Answer, Match, Result, words
from casekin.sources import source_at, viewer_url
from casekin.store.catalogue import Condition, patient_key, stratum_of
from casekin.store.reader import Reader


def search(
    reader: Reader, snapshot: Snapshot, query: Query, options: SearchOptions, progress: Progress
) -> Result:
    if not snapshot.methods:
        answer = Answer(withheld="the index holds no images yet")
        return Result(query.name, options.method or "", [], answer, notes=["The index is empty."])
    return _Search(reader, snapshot, query, options, progress).result()


def viewer_link(reader: Reader, columns: Mapping[str, str]) -> str | None:
    template = "study_uid" in columns and reader.state("settings")["viewer"]
    return viewer_url(template, columns) if template else None


class _Search:
    def __init__(
        self,
        reader: Reader,
        snapshot: Snapshot,
        query: Query,
        options: SearchOptions,
        progress: Progress,
    ) -> None:
        self.reader, self.query, self.options = reader, query, options
        self.method = options.method or snapshot.methods[0]
        self.trained = snapshot.trained(self.method)
        self.space, self.catalogue = self.trained.space, self.trained.space.catalogue
        if self.method == NCD and (options.distance or options.tree):
            raise CasekinError("ncd has one distance and no tree: drop --distance and --tree.")
        self.conditions = self.catalogue.conditions(options.where)
        self.subjects = Subjects(reader, self.trained, self.method == NCD, progress)
        self.retriever = Retriever(
            self.space,
            snapshot.labelling(options.positive),
            self.trained.panel,
            Lookup(options.distance, options.tree),
            self.subjects.string_of if self.method == NCD else None,
            progress,
        )
        self.notes: list[str] = []
        self.frames = query.frames(options.frame) if query.stored is None else self._stored_frame()
        self.groups = self._own_groups()

    def result(self) -> Result:
        options, stored = self.options, self.query.stored
        if stored is None:
            subject = self.subjects.of_frames(list(self.frames.values()))
        else:
            subject = self.subjects.of_images(np.array([stored]))
        whole = self.retriever.prepare(subject)
        judge, verdict = self._judge(whole)

        allowed = self._candidates()
        if options.contains:
            if options.region:
                subject = self.subjects.of_region(
                    self._picture(), options.region, whole_weight=True
                )
            allowed &= textures.containing(self.space, subject, tree=options.tree)
        if options.region:
            subject = self.subjects.of_region(self._picture(), options.region)
        plain = case = self.retriever.prepare(subject) if options.region else whole
        if options.rounds:
            subject, unliked = self.subjects.with_feedback(subject, options.rounds)
            case = self.retriever.prepare(subject)
            for image in unliked:
                allowed[self.catalogue.case_images(image)] = False

        # What was learned from whole images says nothing about a crop.
        steer = not (options.visual or options.region)
        steering = self.retriever.steering(case, judge, verdict.skilled) if steer else None
        one_per = self.catalogue.case if options.same_patient else None
        ranking = self.retriever.rank(case, options.k, allowed, steering, one_per=one_per)
        if len(ranking) < options.k:
            self.notes.append(self._why_short(len(ranking)))

        answer = answer_from(self.retriever, judge, verdict)
        rivals = [
            match
            for label in competing_labels(self.trained.panel.names, verdict)
            for match in self._matches(self.retriever.nearest_with(plain, label, allowed), plain)
        ]
        areas = None
        if options.areas:
            areas = textures.areas_of_interest(self.space, self._picture())
            self.notes.append(words.RARE_TEXTURES)
        numbers = list(self.frames)
        by_best_match = len(ranking) and not options.areas and len(numbers) > 1
        shown = numbers[ranking.frames[0] if by_best_match else len(numbers) // 2] if numbers else 0
        return Result(
            self.query.name,
            self.method,
            self._matches(ranking, plain),
            replace(answer, rivals=rivals),
            ranking="learned" if steering else "visual",
            frame=shown,
            region=options.region,
            areas=areas,
            notes=self.notes,
            picture=self.frames.get(shown),
        )

    def _stored_frame(self) -> dict[int, Frame]:
        assert self.query.stored is not None
        (record,) = self.reader.records([self.query.stored])
        with suppress(CasekinError):  # its descriptor will do, unless pixels are asked for
            return {record.frame: source_at(record.source).read(record.path).frame(record.frame)}
        return {}

    def _picture(self) -> Frame:
        if not self.frames:
            raise CasekinError(f"Regions and areas need {self.query.name}, which cannot be read.")
        if self.options.region and len(self.frames) > 1:
            raise CasekinError("A region lies in one frame of the query. Name it with --frame.")
        return list(self.frames.values())[len(self.frames) // 2]

    def _own_groups(self) -> set[int]:
        """The indexed patients that the query is, or has a copy among."""
        catalogue, query = self.catalogue, self.query
        digests = [frame.digest for frame in self.frames.values() if not frame.blank]
        groups = catalogue.groups_known_by([*query.keys, *digests])
        if query.stored is not None:
            groups.add(int(catalogue.group[query.stored]))
        if self.options.patient is not None:
            named = catalogue.groups_known_by([patient_key(str(self.options.patient))])
            if not named:
                self.notes.append(f"No indexed patient has the ID {self.options.patient}.")
            groups |= named
        return groups

    def _judge(self, case: Prepared) -> tuple[Judge, Verdict]:
        catalogue = self.catalogue
        folds = {int(catalogue.fold[catalogue.members(group)[0]]) for group in self.groups}
        judge = self.trained.panel.judges[min(folds, default=NEW_PATIENT)]
        others = self.space.without(self.groups, self.space.covered)
        # A filter on the label would decide the vote.
        fair = [c for c in self.conditions if c.column not in ("label", catalogue.label_column)]
        voters = others & catalogue.matching(fair) if fair else None
        verdict = self.retriever.judge(
            case, judge, others=others, voters=voters, k=self.options.k, stratum=self._stratum()
        )
        if len(folds) > 1 and not verdict.withheld:
            reason = "the query belongs to several indexed patients, and every model has seen one"
            verdict = replace(verdict, skilled=np.zeros_like(verdict.skilled), withheld=reason)
        return judge, verdict

    def _stratum(self) -> int | None:
        if self.query.stored is not None:
            return int(self.catalogue.stratum[self.query.stored])
        stratum, strata = stratum_of(self.query.fields), self.catalogue.strata
        return strata.index(stratum) if any(stratum) and stratum in strata else None

    def _candidates(self) -> Mask:
        allowed = self.space.covered & self.catalogue.matching(self.conditions)
        return allowed if self.options.same_patient else self.space.without(self.groups, allowed)

    def _why_short(self, found: int) -> str:
        if self.conditions and not self.catalogue.matching(self.conditions).any():
            return "No image passes the filter. " + " ".join(map(self._values, self.conditions))
        unit = "case" if self.options.same_patient else "other patient"
        return f"Only {found} {unit}{'' if found == 1 else 's'} can be listed."

    def _values(self, condition: Condition) -> str:
        values: Sequence[str] = self.catalogue.column(condition.column).values
        more = ", ..." if len(values) > 8 else "."
        return f"{condition.column} holds {', '.join(values[:8])}{more}"

    def _matches(self, ranking: Ranking, plain: Prepared) -> list[Match]:
        """Similarity always measures the pictures alone, whatever ordered the list."""
        if not len(ranking):
            return []
        options, space, visual = self.options, self.space, ranking.distances
        if options.rounds or options.distance or self.method == NCD:
            vectors = space.vectors(ranking.ids)
            visual = distances_between(plain.vectors, vectors, space.method.metric).min(axis=0)
        return [
            Match(
                record.id,
                record.path,
                record.frame,
                distance,
                similarity,
                record.label,
                record.patient,
                record.columns,
                record.width,
                record.height,
                box=record.crop if options.region else None,
                viewer=viewer_link(self.reader, record.columns),
                thumbnail=self.reader.thumbnail(record.id),
                shown=record.crop,
            )
            for record, distance, similarity in zip(
                self.reader.records(ranking.ids),
                ranking.distances.tolist(),
                space.similarity(visual),
                strict=True,
            )
        ]
