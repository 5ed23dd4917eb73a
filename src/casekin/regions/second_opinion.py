"""Judges that weigh the likely lesion along with the whole image.

For each label, a probe weighs three things: the whole image's scores, how much the first area
looks like a lesion, and which label's lesions it looks like. All of it is linear, so for one image
such a judge is a usual one with other intercepts.
"""

from dataclasses import replace

import numpy as np

from casekin.arrays import Arrays, Floats, Mask
from casekin.judging.calibration import sigmoid
from casekin.judging.examples import Examples
from casekin.judging.judge import Judge, appoint
from casekin.judging.panel import by_learning
from casekin.methods.deep.probe import Probe, probe_scores
from casekin.methods.deep.tissue import CloseLook
from casekin.ranking.labelling import Labelling
from casekin.ranking.space import Space
from casekin.regions.detector import token_scores
from casekin.regions.peaks import find_peaks, smoothed
from casekin.regions.schooling import Looks, patient_weights
from casekin.regions.scouts import PAIRS, Scouts, pooled, team_of
from casekin.store.catalogue import FOLDS
from casekin.store.descriptors import Selection

EXAMPLE_LIMIT = 600
MARGIN = 0.01
"""By how much it must beat the whole image's judge, in the score of their skill checks."""


def with_judges(
    scouts: Scouts, space: Space, labelling: Labelling, examples: Examples, look_at: Looks
) -> Scouts:
    """Add the judges, if each example is one image and there is something to learn."""
    if (
        len(examples.names) < (1 if labelling.several else 2)
        or len(examples.images) != len(examples)
        or not all(scouts.detectors)
    ):
        return scouts
    scouts = replace(scouts, readers=_readers(scouts, space, labelling, examples.names))
    # As (fold left out, example, value): from the detector without that fold and the example's.
    evidence = np.zeros((FOLDS + 1, len(examples), 1 + len(examples.names)))
    for row, (image, own) in enumerate(zip(examples.images, examples.fold, strict=True)):
        found = _evidence(scouts, own, look_at(image))
        evidence[[sum(PAIRS[pair]) - own for pair in team_of(own)], row] = found
        evidence[FOLDS, row] = found.mean(axis=0)

    learner = space.method.learn(Selection(space.descriptors, examples.images), space.fitted)
    trained, judges = by_learning(learner, examples, labelling.several), []
    for fold in range(FOLDS + 1):
        cases = examples.fold != fold
        whole, scores, _ = trained(fold, cases)
        if not whole:
            return replace(scouts, readers=())
        blend, scores = _blend(np.hstack([scores, evidence[fold]]), examples, cases, labelling)
        mixing, lesion = np.hsplit(blend["slopes"], [len(examples.names)])
        model = {
            "slopes": (mixing @ whole["slopes"]).astype(np.float32),
            "intercepts": mixing @ whole["intercepts"] + blend["intercepts"],
            "lesion": lesion,
        }
        strata, several = len(space.catalogue.strata), labelling.several
        judges.append(appoint(model, examples, cases, scores, None, several=several, strata=strata))
    return replace(scouts, judges=judges)


def helps(scouts: Scouts, fold: int, stratum: int, first: Judge) -> bool:
    """Whether, within the training folds, it did better than the whole image's judge."""
    if not (scouts.judges and scouts.by_fold[fold].skilled[stratum]):
        return False
    second = scouts.judges[fold]
    better = second.skill[stratum, 0] >= first.skill[stratum, 0] + MARGIN
    return bool(better and second.skilled[stratum].any())


def judge_of(scouts: Scouts, fold: int, look: CloseLook) -> Judge:
    """The fold's judge, having seen this image's likely lesion."""
    judge, evidence = scouts.judges[fold], _evidence(scouts, fold, look).mean(axis=0)
    intercepts = judge.model["intercepts"] + judge.model["lesion"] @ evidence
    return replace(judge, model={**judge.model, "intercepts": intercepts})


def _evidence(scouts: Scouts, fold: int, look: CloseLook) -> Floats:
    """A row for each detector that never saw the fold."""
    rows = []
    for pair in team_of(fold):
        grid = smoothed(look, token_scores(look.tokens, scouts.detectors[pair]))
        (peak,), reader = find_peaks(grid, 1), scouts.readers[pair]
        labels = reader["slopes"] @ pooled(look, peak.place.cover(*grid.shape))
        labels = (labels + reader["intercepts"]) * sigmoid(np.array(peak.score))
        rows.append(np.r_[peak.score, labels])
    return np.array(rows)


def _readers(scouts: Scouts, space: Space, labelling: Labelling, names: list[str]) -> list[Arrays]:
    """For each pair of folds, a probe of the labels on the other folds' outlined lesions."""
    gallery, catalogue = scouts.gallery, space.catalogue
    targets = labelling.members(names)[labelling.classes[gallery.images]]
    weights, readers = patient_weights(catalogue.group[gallery.images]), []
    for pair in PAIRS:
        rows = ~np.isin(catalogue.fold[gallery.images], pair) & targets.any(axis=1)
        reader = _linear_probe(gallery.tokens, targets, weights, rows)
        # A label that no lesion has would only repeat the peak's score.
        has_lesions = targets[rows].any(axis=0)
        readers.append({**reader, "intercepts": reader["intercepts"] * has_lesions})
    return readers


def _blend(
    values: Floats, examples: Examples, cases: Mask, labelling: Labelling
) -> tuple[Arrays, Floats]:
    """A probe on the values, and each case's scores from one that never saw its fold."""
    usable = cases & (examples.targets.any(axis=1) | labelling.several)
    scores = np.zeros(examples.targets.shape)
    for fold in np.unique(examples.fold[cases]):
        here = examples.fold == fold
        model = _linear_probe(values, examples.targets, examples.weights, usable & ~here)
        scores[here] = values[here] @ model["slopes"].T + model["intercepts"]
    return _linear_probe(values, examples.targets, examples.weights, usable), scores


def _linear_probe(values: Floats, targets: Mask, weights: Floats, rows: Mask) -> Arrays:
    """The deep method's probe on these rows, as slopes and intercepts on the raw values."""
    if not rows.any():
        shape = targets.shape[1], values.shape[1]
        return {"slopes": np.zeros(shape), "intercepts": np.zeros(shape[0])}
    values = values[rows].astype(np.float32)
    fitted = {"mean": values.mean(axis=0), "scale": 1 / (values.std(axis=0) + 1e-3)}
    model = Probe(values, fitted).train(
        np.arange(len(values)), targets[rows], weights[rows], final=True
    )
    origin = probe_scores(np.zeros_like(values[:1]), fitted, model)[0]
    return {"slopes": model["slopes"] * fitted["scale"], "intercepts": origin}
