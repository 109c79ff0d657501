"""The clustering methods that the quality benchmark compares.

Each takes prepared, unequalised values (genes x points), a number of clusters and a seed, and
returns labels. Methods that cannot take gaps get the gene's mean there.
"""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.cluster import KMeans

from infotide.cluster import KLSOM, pearson_linkage
from infotide.data import prepare


def log_folds(values):
    logs = np.log(values)
    return logs.sub(logs.mean(axis=1), axis=0).fillna(0).to_numpy()


def kl_map(reshape=None, **settings):
    """Return infotide's method, with the default preparation unless ``settings`` change it."""

    def cluster(values, k, seed):
        if reshape:
            values = values * np.exp(reshape(folds := log_folds(values)) - folds)
        as_steps = values.set_axis([f"t{step}" for step in range(values.shape[1])], axis=1)
        prepared = prepare(as_steps, scale="linear", genes=values.index, **settings)
        return KLSOM(k, random_state=seed).fit(prepared.profiles).labels_

    return cluster


def k_means_on_z_scores(values, k, seed):
    return KMeans(k, n_init=10, random_state=seed).fit_predict(zscore(log_folds(values), axis=1))


def k_means_on_roots(values, k, seed):
    filled = np.exp(log_folds(values))
    roots = np.sqrt(filled / filled.sum(axis=1, keepdims=True))
    return KMeans(k, n_init=10, random_state=seed).fit_predict(roots)


def fuzzy_c_means(values, k, seed):
    """Mfuzz's method: z-scores, 100 rounds, and the fuzzifier of Schwämmle and Jensen (2010)."""
    scores = zscore(log_folds(values), axis=1)
    n, d = scores.shape
    m = 1 + (1418 / n + 22.05) / d**2 + (12.33 / n + 0.243) * d ** (-0.0406 * np.log(n) - 0.1134)
    centers = np.random.default_rng(seed).choice(scores, k, replace=False)
    for _ in range(100):
        distances = cdist(scores, centers, "sqeuclidean") + 1e-12
        membership = (distances.min(axis=1, keepdims=True) / distances) ** (1 / (m - 1))
        weights = (membership / membership.sum(axis=1, keepdims=True)) ** m
        centers = weights.T @ scores / weights.sum(axis=0)[:, None]
    return membership.argmax(axis=1)


def euclidean_som(values, k, seed):
    """MiniSom's chain on z-scores, with a rate that fades to nothing."""
    from minisom import MiniSom

    scores = zscore(log_folds(values), axis=1)
    som = MiniSom(1, k, scores.shape[1], random_seed=seed, decay_function="linear_decay_to_zero")
    som.random_weights_init(scores)
    som.train(scores, 10_000, random_order=True)
    return cdist(scores, som.get_weights()[0]).argmin(axis=1)


def linkage(values, k, seed):
    return pearson_linkage(log_folds(values), k)


def smooth(folds):
    return convolve1d(folds, [0.1, 0.8, 0.1], mode="nearest")


def shrink(folds):
    """Damp the principal components that are no stronger than noise, as a Wiener filter does."""
    variances, axes = np.linalg.eigh(np.cov(folds.T))
    gains = variances / (variances + np.median(variances))
    return (folds - folds.mean(axis=0)) @ (axes * gains) @ axes.T + folds.mean(axis=0)


METHODS = {
    "infotide": kl_map(),
    "k-means, z-scores": k_means_on_z_scores,
    "k-means, roots": k_means_on_roots,
    "fuzzy c-means": fuzzy_c_means,
    "Euclidean SOM": euclidean_som,
    "Pearson linkage": linkage,
}
PREPARATIONS = {
    **{f"equalize {strength}": kl_map(equalize=strength) for strength in (0, 0.2, 0.35, 0.5, 1)},
    "0.35, smoothed": kl_map(smooth),
    "0.35, shrunk": kl_map(shrink),
}
