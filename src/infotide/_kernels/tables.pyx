"""Fills the tables that tables.pxd declares. All instruction sets share them."""

from libc.math cimport llround, log
from libc.stdint cimport int64_t

from statistics import NormalDist

import numpy as np

cdef enum:
    SMALL_BOX = 8
    SMALL_BOX_WEIGHT = 3  # also stands for the structure that is too fine for any box to show


cdef int64_t split_untabled(int64_t a, int64_t b, int64_t c, int64_t d) noexcept nogil:
    cdef int64_t n = a + b + c + d
    return a * digamma(a) + b * digamma(b) + c * digamma(c) + d * digamma(d) - n * digamma(n)


cdef table_logarithms():
    cdef double value = -np.euler_gamma
    cdef int n
    for n in range(1, N_TABLED):
        DIGAMMA[n] = llround(ONE * value)
        N_DIGAMMA[n] = <int64_t>n * DIGAMMA[n]
        N_LOG_N[n] = llround(ONE * log(n) * n)
        value += 1.0 / n


cdef table_box_rules():
    """With n points in parts of share p, the bias is n sum_{k >= n} (1 - p)^k / k."""
    cdef int n, n_cuts, n_parts, weight
    cdef double tail
    for n_cuts in range(1, 3):
        n_parts = 2 * n_cuts
        tail = log(n_parts)
        for n in range(2, BIG_BOX + 1):
            tail -= (1 - 1.0 / n_parts) ** (n - 1) / (n - 1)
            weight = SMALL_BOX_WEIGHT if n < SMALL_BOX else FULL_WEIGHT
            BOX_RULES[n_cuts][n] = BoxRule(
                llround(ONE * n * tail), weight, (n_parts - 1) * weight * weight
            )


cdef table_normal_quantiles():
    cdef int i
    quantile = NormalDist(0, SCORE_SCALE).inv_cdf
    for i in range(N_QUANTILES):
        NORMAL_QUANTILES[i] = llround(quantile(0.5 + (i + 0.5) / (2 * N_QUANTILES)))


table_logarithms()
table_box_rules()
table_normal_quantiles()
