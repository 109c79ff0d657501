"""Pairs of variables whose mutual information is known, by formula or by quadrature."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats


class Known(NamedTuple):
    mutual_info: float
    draw: Callable  # (rng, n) -> x, y


def gaussian(rho, transform=lambda v: v):
    def draw(rng, n):
        x, noise = rng.standard_normal((2, n))
        return transform(x), transform(rho * x + np.sqrt(1 - rho**2) * noise)

    return Known(-0.5 * np.log(1 - rho**2), draw)


def student(rho, df):
    def draw(rng, n):
        return np.array(gaussian(rho).draw(rng, n)) / np.sqrt(rng.chisquare(df, n) / df)

    joint = stats.multivariate_t(shape=[[1, rho], [rho, 1]], df=df).entropy()
    return Known(2 * stats.t(df).entropy() - joint, draw)


def outliers(rho, share, scale):
    """A Gaussian pair, with a share of its points replaced by wide independent ones."""

    def draw(rng, n):
        wild = scale * rng.standard_normal((2, n))
        return np.where(rng.random(n) < share, wild, gaussian(rho).draw(rng, n))

    t, step = np.linspace(-1, 1, 600, retstep=True)
    reach = np.arcsinh(7 * scale)
    x, weight = np.sinh(reach * t), reach * np.cosh(reach * t) * step
    tame = stats.norm.pdf(x[:, None]) * stats.norm.pdf(x, rho * x[:, None], np.sqrt(1 - rho**2))
    wild = np.outer(stats.norm.pdf(x, scale=scale), stats.norm.pdf(x, scale=scale))
    table = ((1 - share) * tame + share * wild) * np.outer(weight, weight)
    return Known(_table_information(table), draw)


def curve(function, noise, x_law=None):
    """y = function(x) + Gaussian noise, with x uniform on (-1, 1) unless given."""
    x_law = x_law or stats.uniform(-1, 2)

    def draw(rng, n):
        x = x_law.ppf(rng.random(n))
        return x, function(x) + noise * rng.standard_normal(n)

    values = function(x_law.ppf((np.arange(200_000) + 0.5) / 200_000))
    return Known(_blurred_entropy(values, noise) - stats.norm(0, noise).entropy(), draw)


def ring(noise):
    """The unit circle, blurred by Gaussian noise in both coordinates."""

    def draw(rng, n):
        angle = rng.uniform(0, 2 * np.pi, n)
        return np.array([np.cos(angle), np.sin(angle)]) + noise * rng.standard_normal((2, n))

    r, step = np.linspace(0, 1 + 8 * noise, 20_000, retstep=True)
    density = np.exp(-0.5 * ((r - 1) / noise) ** 2) * special.i0e(r / noise**2)
    joint = step * np.sum(2 * np.pi * r * special.entr(density / (2 * np.pi * noise**2)))
    margin = _blurred_entropy(np.cos(np.pi * (np.arange(200_000) + 0.5) / 200_000), noise)
    return Known(2 * margin - joint, draw)


def cross(rho):
    """An equal mixture of Gaussians with correlations rho and -rho."""

    def draw(rng, n):
        x, y = gaussian(rho).draw(rng, n)
        return x, y * rng.choice([-1, 1], n)

    x = np.linspace(-7, 7, 700)
    arm = stats.norm.pdf(x[:, None]) * stats.norm.pdf(x, rho * x[:, None], np.sqrt(1 - rho**2))
    return Known(_table_information(arm + arm[::-1]), draw)


def chequerboard(squares):
    def draw(rng, n):
        x, y = _draw_cells(table, rng, n)
        return x + rng.random(n), y + rng.random(n)

    table = np.indices((squares, squares)).sum(axis=0) % 2 == 0
    return Known(_table_information(table), draw)


def rounded(rho, step):
    """A Gaussian pair, rounded to multiples of ``step``."""
    fine = (np.arange(-round(6 / step) * 20 - 10, round(6 / step) * 20 + 10) + 0.5) * step / 20
    table = stats.norm.pdf(fine[:, None]) * stats.norm.pdf(
        fine, rho * fine[:, None], np.sqrt(1 - rho**2)
    )
    table = table.reshape(len(fine) // 20, 20, -1, 20).sum(axis=(1, 3))
    draw = gaussian(rho, lambda v: np.round(v / step)).draw
    return Known(_table_information(table), draw)


def counts(mean, shape):
    """Two Poisson counts that share a gamma-distributed rate."""
    rates = stats.gamma(shape, scale=mean / shape).ppf((np.arange(4000) + 0.5) / 4000)
    given_rate = stats.poisson.pmf(np.arange(2 * rates[-1] + 10)[:, None], rates)
    table = given_rate @ given_rate.T
    return Known(_table_information(table), lambda rng, n: _draw_cells(table, rng, n))


def zero_inflated(rho, zeros, together):
    """A log-normal pair that drops to zero, both at once or each on its own."""

    def draw(rng, n):
        kept = rng.random((1 if together else 2, n)) >= zeros
        return kept * np.array(gaussian(rho, np.exp).draw(rng, n))

    inner = (1 - zeros) * gaussian(rho).mutual_info
    shared = stats.entropy([zeros, 1 - zeros])
    return Known(inner + shared if together else inner * (1 - zeros), draw)


def band(width):
    """y = x + uniform noise, wrapped round the unit interval."""

    def draw(rng, n):
        x, noise = rng.random((2, n))
        return x, (x + width * noise) % 1

    return Known(-np.log(width), draw)


def labelled(n_classes, spacing):
    """A class label, and a Gaussian whose mean depends on it."""
    means = spacing * (np.arange(n_classes) * 2 % n_classes)

    def draw(rng, n):
        labels = rng.integers(n_classes, size=n)
        return labels.astype(float), means[labels] + rng.standard_normal(n)

    return Known(_blurred_entropy(means, 1) - stats.norm.entropy(), draw)


def _draw_cells(table, rng, n):
    cells = rng.choice(table.size, n, p=table.ravel() / table.sum())
    return np.array(np.unravel_index(cells, table.shape), float)


def _table_information(table):
    margins = stats.entropy(table.sum(axis=0)) + stats.entropy(table.sum(axis=1))
    return margins - stats.entropy(table.ravel())


def _blurred_entropy(values, noise):
    step = noise / 40
    weights = np.bincount(np.round((values - values.min()) / step).astype(int))
    blurred = np.convolve(weights, stats.norm.pdf(np.arange(-280, 281) / 40))
    return stats.entropy(blurred) + np.log(step)


def tuning_suite():
    """Some of the distributions that the estimator's constants were chosen on."""
    return {
        **{f"Gaussian {rho}": gaussian(rho) for rho in (0, 0.3, 0.6, 0.9, 0.99)},
        "log-normal 0.7": gaussian(0.7, np.exp),
        "Student 0.6, 3 df": student(0.6, 3),
        "Student 0, 2 df": student(0, 2),
        "outliers 0.8, 5%": outliers(0.8, 0.05, 10),
        "outliers 0.95, 2%": outliers(0.95, 0.02, 30),
        "line 0.1": curve(lambda x: x, 0.1),
        "parabola 0.05": curve(np.square, 0.05),
        "parabola 0.2": curve(np.square, 0.2),
        "normal parabola 0.5": curve(np.square, 0.5, stats.norm()),
        "sine 1, 0.1": curve(lambda x: np.sin(np.pi * x), 0.1),
        "sine 2, 0.2": curve(lambda x: np.sin(2 * np.pi * x), 0.2),
        "sine 4, 0.3": curve(lambda x: np.sin(4 * np.pi * x), 0.3),
        "ring 0.05": ring(0.05),
        "ring 0.1": ring(0.1),
        "ring 0.2": ring(0.2),
        "cross 0.95": cross(0.95),
        "chequerboard 4": chequerboard(4),
        "chequerboard 5": chequerboard(5),
        "rounded 0.8, 0.5": rounded(0.8, 0.5),
        "counts 5": counts(5, 2),
        "zeros 70%, independent": zero_inflated(0, 0.7, False),
        "zeros 30%, apart": zero_inflated(0.9, 0.3, False),
        "zeros 50%, together": zero_inflated(0.7, 0.5, True),
    }


def random_suite(seed=0):
    """Two distributions of each family, with parameters drawn at random."""
    rng = np.random.default_rng(seed)

    def between(low, high):  # evenly on a log scale
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    def rho():
        return float(rng.choice([-1, 1]) * (1 - between(0.01, 1)))

    def sine(periods):
        return lambda x: np.sin(periods * np.pi * x)

    families = {
        "weak Gaussian": lambda: gaussian(rng.uniform(0, 0.6)),
        "Gaussian": lambda: gaussian(rho()),
        "log-normal": lambda: gaussian(rho(), np.exp),
        "Student": lambda: student(rng.uniform(-0.9, 0.9), between(1, 6)),
        "outliers": lambda: outliers(rng.uniform(0.5, 0.95), between(0.01, 0.1), between(4, 30)),
        "line": lambda: curve(np.positive, between(0.02, 0.5)),
        "saturating": lambda: curve(np.tanh, between(0.05, 0.5), stats.norm(0, between(1, 2))),
        "parabola": lambda: curve(np.square, between(0.03, 0.5)),
        "sine": lambda: curve(sine(between(1, 4)), between(0.1, 0.6)),
        "ring": lambda: ring(between(0.04, 0.3)),
        "cross": lambda: cross(rng.uniform(0.7, 0.97)),
        "band": lambda: band(between(0.1, 0.7)),
        "chequerboard": lambda: chequerboard(rng.integers(2, 7)),
        "classes": lambda: labelled(rng.choice([3, 5, 7]), between(0.5, 3)),
        "rounded": lambda: rounded(rng.uniform(0.3, 0.95), between(0.2, 1)),
        "counts": lambda: counts(between(1, 30), between(0.5, 5)),
        "zeros apart": lambda: zero_inflated(rho(), rng.uniform(0.2, 0.7), False),
        "zeros together": lambda: zero_inflated(rho(), rng.uniform(0.2, 0.7), True),
    }
    return {f"{name} {k}": draw() for name, draw in families.items() for k in (1, 2)}
