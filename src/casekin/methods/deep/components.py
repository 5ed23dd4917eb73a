"""Standardised descriptors, and their principal components."""

import numpy as np

from casekin.arrays import Array, Arrays, Floats, Rows

WIDTH = 128
SAMPLE = 2048


def fit_components(descriptors: Rows) -> Arrays:
    sample = np.asarray(descriptors[:SAMPLE], np.float32)
    fitted = {"mean": sample.mean(axis=0), "scale": 1 / (sample.std(axis=0) + 1e-2)}
    sample = standardise(sample, fitted)
    values, mixtures = np.linalg.eigh(sample @ sample.T)
    kept = np.flatnonzero(values > 1e-3)[::-1][:WIDTH]
    axes = np.zeros((WIDTH, sample.shape[1]), np.float32)
    axes[: len(kept)] = (mixtures[:, kept] / np.sqrt(values[kept])).T @ sample
    return {**fitted, "axes": axes}


def standardise(descriptors: Array, fitted: Arrays) -> Floats:
    return (np.asarray(descriptors, np.float32) - fitted["mean"]) * fitted["scale"]


def unit_vectors(descriptors: Array, fitted: Arrays) -> Floats:
    vectors = standardise(descriptors, fitted) @ fitted["axes"].T
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
