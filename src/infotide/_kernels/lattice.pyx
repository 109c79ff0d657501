"""The map's lattice: smoothing along it, and placing similar centres side by side on it."""

from libc.math cimport exp
from libc.stdint cimport int32_t

import numpy as np

cdef double GAIN = 1e-9  # a move must gain more than rounding could


def smooth(
    const double[:, :, ::1] sums, double radius, bint wraps, double[:, :, ::1] out, slice span
):
    """Add to ``out[:, :, span]`` the sums mixed along axis 1, by a Gaussian of ``radius`` nodes."""
    cdef Py_ssize_t start = span.start, stop = span.stop
    cdef Py_ssize_t line, node, offset, other, t, length = sums.shape[1]
    cdef Py_ssize_t reach = min(<Py_ssize_t> (3 * radius) + 1, (length - 1) // (1 + wraps))
    cdef double[::1] kernel = np.empty(reach + 1)
    cdef double weight
    with nogil:
        for offset in range(reach + 1):
            kernel[offset] = exp(-0.5 * (offset / radius) ** 2)
        for line in range(sums.shape[0]):
            for node in range(length):
                weight = 0
                for t in range(start, stop):
                    weight += sums[line, node, t]
                for offset in range(-reach, reach + 1 if weight else -reach):  # most may be empty
                    other, weight = node + offset, kernel[offset if offset > 0 else -offset]
                    if wraps:
                        other += length * ((other < 0) - (other >= length))
                    if 0 <= other < length:
                        for t in range(start, stop):
                            out[line, other, t] += weight * sums[line, node, t]


cdef void reverse(Py_ssize_t[::1] order, Py_ssize_t first, Py_ssize_t last) noexcept nogil:
    while first < last:
        order[first], order[last] = order[last], order[first]
        first, last = first + 1, last - 1


def shorten_tour(const double[:, ::1] distance, Py_ssize_t[::1] order):
    """Shorten the closed tour ``order`` by reversing runs (2-opt) and moving single stops.

    The first stop stays first.
    """
    cdef Py_ssize_t i, j, before, first, second, last, previous, after, n = order.shape[0]
    cdef double cut
    cdef bint improved = True
    with nogil:
        while improved:
            improved = False
            for i in range(1, n - 1):
                for j in range(i + 1, n):
                    before, first, second = order[i - 1], order[i], order[i + 1]
                    previous, last, after = order[j - 1], order[j], order[j + 1 if j + 1 < n else 0]
                    cut = distance[before, first] + distance[after, last] - GAIN
                    if distance[before, last] + distance[first, after] < cut:
                        reverse(order, i, j)
                    elif (
                        distance[before, second] + distance[first, last] + distance[first, after]
                        < cut + distance[first, second]
                    ):  # the first of the run goes to its end
                        reverse(order, i, j)
                        reverse(order, i, j - 1)
                    elif (
                        distance[before, last] + distance[first, last] + distance[previous, after]
                        < cut + distance[previous, last]
                    ):  # the last of the run goes to its start
                        reverse(order, i, j)
                        reverse(order, i + 1, j)
                    else:
                        continue
                    improved = True


cdef double strain(
    const double[:, ::1] distance, const int32_t[:, ::1] neighbors, Py_ssize_t[::1] order,
    Py_ssize_t node,
) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t j
    for j in range(neighbors.shape[1]):
        if neighbors[node, j] >= 0:
            total += distance[order[node], order[neighbors[node, j]]]
    return total


def relax_grid(
    const double[:, ::1] distance, const int32_t[:, ::1] neighbors, Py_ssize_t[::1] order
):
    """Swap pairs in ``order`` while that lowers the summed distance between neighbours."""
    cdef Py_ssize_t a, b
    cdef double change
    cdef bint improved = True
    with nogil:
        while improved:
            improved = False
            for a in range(order.shape[0]):
                for b in range(a):
                    change = -strain(distance, neighbors, order, a)
                    change -= strain(distance, neighbors, order, b)
                    order[a], order[b] = order[b], order[a]
                    change += strain(distance, neighbors, order, a)
                    change += strain(distance, neighbors, order, b)
                    if change < -GAIN:
                        improved = True
                    else:
                        order[a], order[b] = order[b], order[a]
