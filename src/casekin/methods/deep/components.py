"""Standardised descriptors, and the unit vectors of their principal components."""

import numpy as np

from casekin.arrays import Array, Arrays, Floats, Rows

WIDTH = 128
SAMPLE_SIZE = 2048


def fit_components(descriptors: Rows) -> Arrays:
    """Fit to the first rows, which are a fair sample as rows come in the order of their hash."""
    sample = np.asarray(descriptors[: min(len(descriptors), SAMPLE_SIZE)], np.float32)
    # Both statistics lean on a prior worth one image, so that a lone image is not its own centre
    # and a value that happens to agree in a few images does not swamp the rest.
    mean = sample.sum(axis=0) / (len(sample) + 1)
    variance = np.square(sample - mean).mean(axis=0)
    variance += variance.mean() / len(sample) + 1e-12
    fitted = {"mean": mean, "scale": variance**-0.5}
    return {**fitted, "axes": _fill(_principal_axes(standardise(sample, fitted)))}


def standardise(descriptors: Array, fitted: Arrays) -> Floats:
    values = np.subtract(descriptors, fitted["mean"], dtype=np.float32)
    values *= fitted["scale"]
    return values


def unit_vectors(descriptors: Array, fitted: Arrays) -> Floats:
    vectors = standardise(descriptors, fitted) @ fitted["axes"].T
    vectors[~vectors.any(axis=1), 0] = 1
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def _principal_axes(sample: Floats) -> Floats:
    """The leading axes as rows. A small sample gets no more than half of the places."""
    variances, mixtures = np.linalg.eigh(sample @ sample.T)
    kept = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1][:WIDTH]
    if len(kept) < min(WIDTH, sample.shape[1]):
        kept = kept[: WIDTH // 2]
    return (mixtures[:, kept] / np.sqrt(variances[kept])).T @ sample


def _fill(axes: Floats) -> Floats:
    """Give the spare places to a random projection of whatever the axes miss.

    A few images span few directions. On those alone, any query would be a close match for one.
    """
    spare = WIDTH - len(axes)
    if not spare:
        return axes
    random = np.random.default_rng(0).standard_normal((spare, axes.shape[1]), np.float32)
    return np.vstack([axes, (random - random @ axes.T @ axes) / spare**0.5])
