"""How often the areas that `search` marks lie in a lesion, beside places chosen blindly."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from casekin.arrays import Floats, Mask
from casekin.evaluation import measures
from casekin.evaluation.records import Cell, Score, Table
from casekin.progress import Progress
from casekin.querying.areas import Lookout
from casekin.querying.snapshot import Trained
from casekin.ranking.labelling import Labelling
from casekin.regions import baselines
from casekin.regions.peaks import AREAS
from casekin.regions.schooling import patient_weights
from casekin.regions.syllabus import choose_syllabus
from casekin.store.reader import Reader

_TITLES = {
    "first_area": "first area hits",
    "first_five": "one of the first five hits",
    "auc": "AUC, outlined against clear",
    "marked": "share with areas marked",
}


@dataclass(frozen=True)
class AreaScores:
    outlined: int
    clear: int
    """How many images were tested that have a lesion, and that are known to have none."""
    scores: Mapping[str, Score]
    random: Mapping[str, float]
    """The same measures for random places in the tissue."""
    fixed: Mapping[str, float]
    """And for the places that hit most lesions in the other folds."""

    def table(self) -> Table:
        rows: list[list[Cell]] = [
            [title, self.random.get(name), self.fixed.get(name), self.scores[name]]
            for name, title in _TITLES.items()
            if name in self.scores
        ]
        return Table(
            "areas",
            "Where to look",
            f"{self.outlined:,} outlined and {self.clear:,} clear images, by the index's own "
            "folds; patients weigh equally. A hit is a box whose centre lies in an outline, and an "
            "image without marks is a miss. The fixed places are the best in the other folds.",
            ["measure", "random in tissue", "fixed place", "deep"],
            rows,
        )


def evaluate_areas(
    reader: Reader, trained: Trained, among: Mask, progress: Progress
) -> AreaScores | None:
    """Test each image by the scout that never saw its patient. None without outlines."""
    outlines, catalogue = trained.outlines, trained.space.catalogue
    if not (outlines and trained.scouts):
        return None
    syllabus = choose_syllabus(catalogue, Labelling.of(catalogue), outlines, among)
    ids = syllabus.images
    hits, tops, random = np.zeros((len(ids), AREAS), bool), np.zeros(len(ids)), np.zeros(len(ids))
    readable = np.zeros(len(ids), bool)
    with progress.stage("Testing areas", len(ids)) as advance:
        for row, image in enumerate(ids.tolist()):
            fold, stratum = int(catalogue.fold[image]), int(catalogue.stratum[image])
            lookout = Lookout(reader, trained, progress, image, fold, stratum)
            if lookout.look:
                readable[row] = True
                random[row] = baselines.random_hit_rate(outlines, image, lookout.look.tissue)
            if not lookout.doubt:
                peaks = lookout.peaks()
                centres = np.array([peak.place.centre for peak in peaks])
                hits[row, : len(peaks)], tops[row] = outlines.hold(image, centres), peaks[0].score
            advance(1)
    ids, hits, tops, random = (values[readable] for values in (ids, hits, tops, random))
    outlined = np.isin(ids, syllabus.outlined)
    if not outlined.any():
        return None

    def weighed(rows: Mask) -> Floats:
        groups = catalogue.group[ids[rows]]
        return measures.resampled(
            patient_weights(groups), np.unique(groups, return_inverse=True)[1]
        )

    of_all, of_outlined = weighed(np.ones(len(ids), bool)), weighed(outlined)
    held = np.array([outlines.hold(image, baselines.POINTS) for image in ids[outlined]])
    fixed = baselines.fixed_place_hits(held, catalogue.fold[ids[outlined]], AREAS)

    def rates(first: Floats | Mask, any_of_five: Floats | Mask) -> dict[str, Floats]:
        means = measures.mean(of_outlined, np.column_stack([first, any_of_five]).astype(float))
        return {"first_area": means[:, 0], "first_five": means[:, 1]}

    def blind(first: Floats | Mask, any_of_five: Floats | Mask) -> dict[str, float]:
        return {name: float(v[0]) for name, v in rates(first, any_of_five).items()} | {"auc": 0.5}

    ours = rates(hits[outlined, 0], hits[outlined].any(axis=1))
    ours["auc"] = measures.auc(of_all, tops, outlined)
    ours["marked"] = measures.mean(of_all, (tops > 0).astype(float))
    at_random = blind(random[outlined], 1 - (1 - random[outlined]) ** AREAS)
    scores = {name: measures.score(values, at_random.get(name)) for name, values in ours.items()}
    return AreaScores(
        int(outlined.sum()),
        int((~outlined).sum()),
        {name: score for name, score in scores.items() if score},
        at_random,
        blind(fixed[:, 0], fixed.any(axis=1)),
    )
