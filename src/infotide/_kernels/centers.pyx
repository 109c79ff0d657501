"""From an epoch's sums to centres, and from too many centres to fewer."""

from libc.math cimport INFINITY, sqrt

from infotide._kernels.profiles cimport SMALLEST_SHARE
from infotide._kernels.simd cimport DOUBLE_LANES, doubles, lane_sum, load_doubles, log, vdouble

import numpy as np


cdef double weighted_log_ratio(
    const double* weights, const double* p, const double* q, Py_ssize_t n_times
) noexcept nogil:
    cdef vdouble total = doubles(0)
    cdef Py_ssize_t t
    for t from 0 <= t < n_times by DOUBLE_LANES:
        total += load_doubles(weights + t, n_times - t) * (
            log(load_doubles(p + t, n_times - t)) - log(load_doubles(q + t, n_times - t))
        )
    return lane_sum(total)


def carry_over(const double[:, ::1] old, double[:, ::1] sums, double residue):
    """Add ``old`` to ``sums``, which hold a change, and clear what rounding leaves behind."""
    cdef Py_ssize_t node, t
    cdef double weight
    for node in range(old.shape[0]):
        weight = 0
        for t in range(old.shape[1]):
            sums[node, t] = max(sums[node, t] + old[node, t], 0.0)
            weight += sums[node, t]
        if weight < residue:  # less than any gene
            sums[node, :] = 0


def fill_in(const double[:, :, ::1] parts):
    """Add each node's filled gaps to its observed sums, at the weight of the observed alone.

    A gene whose gaps hold most of the centre would otherwise count as many.
    """
    sums = np.empty((parts.shape[1], parts.shape[2]))
    cdef double[:, ::1] out = sums
    cdef Py_ssize_t node, t
    cdef double observed, filled, factor
    for node in range(out.shape[0]):
        observed, filled = 0, 0
        for t in range(out.shape[1]):
            observed += parts[0, node, t]
            filled += parts[1, node, t]
        factor = observed / (observed + filled) if filled else 1
        for t in range(out.shape[1]):
            out[node, t] = factor * (parts[0, node, t] + parts[1, node, t])
    return sums


def recenter(const double[:, :] sums, const double[:, ::1] old, double stride=1):
    """Move each centre to the mean of its sums, or ``stride`` times as far. One with none stays.

    Return the new centres, the number with no sums, and the divergence that the move saves as a
    share of the information that the centres hold, sum_k W_k D(c_k||mean of all).
    """
    cdef Py_ssize_t node, t, n_empty = 0, n_times = old.shape[1]
    centers = np.empty((old.shape[0], n_times))
    cdef double[:, ::1] new = centers
    cdef double[::1] overall = np.zeros(n_times)
    cdef double weight, mean, total, all_weight = 0, saved = 0, information = 0
    with nogil:
        for node in range(old.shape[0]):
            weight, total = 0, 0
            for t in range(n_times):
                weight += sums[node, t]
                overall[t] += sums[node, t]
            all_weight += weight
            n_empty += weight == 0
            for t in range(n_times):
                mean = sums[node, t] / weight if weight > 0 else old[node, t]
                mean = max(mean + (stride - 1) * (mean - old[node, t]), 0.5 * mean)
                new[node, t] = max(mean, SMALLEST_SHARE)
                total += new[node, t]
            for t in range(n_times):
                new[node, t] /= total
        for t in range(n_times):
            overall[t] /= all_weight
        for node in range(old.shape[0]):
            saved += weighted_log_ratio(&sums[node, 0], &new[node, 0], &old[node, 0], n_times)
            information += weighted_log_ratio(&sums[node, 0], &new[node, 0], &overall[0], n_times)
    return centers, n_empty, saved / information if information > 0 else saved


cdef struct Node:
    double weight
    double* root  # the square root of the centre
    Py_ssize_t partner  # the node before it that is cheapest to merge with; -1 once merged away
    double cost


cdef void weigh(Node* node, const double* sums, Py_ssize_t n_times) noexcept nogil:
    cdef Py_ssize_t t
    node.weight = 0  # an empty node merges at a cost of exactly 0, so rounding breaks no tie
    for t in range(n_times):
        node.weight += sums[t]
    for t in range(n_times):
        node.root[t] = sqrt(sums[t] / node.weight) if node.weight else 0


cdef inline void consider(
    Node* nodes, Py_ssize_t a, Py_ssize_t b, Py_ssize_t n_times
) noexcept nogil:
    """Make b the partner of a if that is cheaper. KL is locally Euclidean in square roots."""
    cdef vdouble gap, total = doubles(0)
    cdef Py_ssize_t t
    for t from 0 <= t < n_times by DOUBLE_LANES:
        gap = load_doubles(nodes[a].root + t, n_times - t)
        gap -= load_doubles(nodes[b].root + t, n_times - t)
        total += gap * gap
    cdef double cost = lane_sum(total) / (1 / nodes[a].weight + 1 / nodes[b].weight)
    if cost < nodes[a].cost:
        nodes[a].partner, nodes[a].cost = b, cost


cdef void find_partner(Node* nodes, Py_ssize_t a, Py_ssize_t n_times) noexcept nogil:
    cdef Py_ssize_t b
    nodes[a].partner, nodes[a].cost = 0, INFINITY
    for b in range(a):
        if nodes[b].partner >= 0:
            consider(nodes, a, b, n_times)


def merge(const double[:, :] all_sums, Py_ssize_t n_kept):
    """Merge the cheapest pair of nodes (Ward's rule) until ``n_kept`` remain; return their sums."""
    merged = np.array(all_sums, order="C")
    cdef double[:, ::1] sums = merged, roots = np.empty_like(merged)
    cdef Py_ssize_t a, b, other, t, _, n_nodes = sums.shape[0], n_times = sums.shape[1]
    cdef double[::1] room = np.empty(n_nodes * (sizeof(Node) // sizeof(double) + 1))
    cdef Node* nodes = <Node*> &room[0]
    with nogil:
        for a in range(n_nodes):
            nodes[a].root = &roots[a, 0]
            weigh(&nodes[a], &sums[a, 0], n_times)
            find_partner(nodes, a, n_times)
        for _ in range(n_nodes - n_kept):
            a = 0
            for other in range(1, n_nodes):
                if nodes[other].partner >= 0 and not nodes[other].cost > nodes[a].cost:
                    a = other
            b, nodes[a].partner = nodes[a].partner, -1
            for t in range(n_times):
                sums[b, t] += sums[a, t]
            weigh(&nodes[b], &sums[b, 0], n_times)
            find_partner(nodes, b, n_times)
            for other in range(b + 1, n_nodes):
                if nodes[other].partner == a or nodes[other].partner == b:
                    find_partner(nodes, other, n_times)
                elif nodes[other].partner >= 0:
                    consider(nodes, other, b, n_times)
    return merged[[a for a in range(n_nodes) if nodes[a].partner >= 0]]
