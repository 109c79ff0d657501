"""Divergences between profiles: row by row, between all rows, and the nearest rows.

A pair with gaps is compared where both are observed, each side rescaled to sum to one.
One common point has no shape, and gives NaN.
"""

from cpython.pycapsule cimport PyCapsule_New
from cython cimport floating
from libc.math cimport INFINITY, NAN, isnan
from libc.stdint cimport int8_t, uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

from infotide._kernels.profiles cimport COMPLETE, EMPTY, GAPPED, INVALID, Status, read_profile
from infotide._kernels.heap cimport precedes, replace_worst, sort_heap
from infotide._kernels.simd cimport (
    DOUBLE_LANES, VECTOR_BYTES, doubles, if_less, if_nan, lane, lane_min, lane_sum,
    lanes_at_most, like, load_doubles, log, lowest_bit, round_up, smaller, vdouble, vector, vfloat,
)
from infotide._kernels.terms cimport (
    JensenShannon, Kl, Metric, SymmetricKl, finish, floor_share, log_share, term,
)

import numpy as np

cdef enum:
    TILE_ROWS = 4  # a tile's sums stay in registers
    TILE_VECTORS = 2
    RUN = 12  # time points summed plainly; more would cost float32 its sixth decimal
    LONGEST_PRODUCT = 600  # likewise for float64 and its twelfth
    STRIP = 128  # columns, a whole number of panels
    CACHED_BYTES = 256 * 1024  # of the second table, which every row meets before the next part

# Rows in a panel of the first table, and bytes across a panel of the second.
ROW_PANEL = TILE_ROWS
COLUMN_PANEL_BYTES = TILE_VECTORS * VECTOR_BYTES


# One pair at a time, with time across the lanes.

cdef inline double kl_of_pair(
    const floating* p_row, const floating* q_row, Py_ssize_t n_times, double* scratch
) noexcept nogil:
    """D(p||q) of two rows; NaN if one has no profile, -1 if one is invalid."""
    cdef double* p = scratch
    cdef double* q = scratch + round_up(n_times, DOUBLE_LANES)
    cdef Status status = max(read_profile(p_row, n_times, p), read_profile(q_row, n_times, q))
    cdef Py_ssize_t t, n_common = 0
    if status == GAPPED:
        for t in range(n_times):
            n_common += not (isnan(p_row[t]) or isnan(q_row[t]))
            p[t] = 0 if isnan(q_row[t]) else p_row[t]
            q[t] = 0 if isnan(p_row[t]) else q_row[t]
        status = max(read_profile(p, n_times, p), read_profile(q, n_times, q))
        if n_common < 2:
            return NAN
    if status >= EMPTY:
        return -1 if status == INVALID else NAN

    cdef vdouble p_part, q_part, total = doubles(0)
    for t from 0 <= t < n_times by DOUBLE_LANES:
        p_part, q_part = (<vdouble*> (p + t))[0], (<vdouble*> (q + t))[0]
        total += term(<Kl> 0, floor_share(p_part), log_share(p_part), q_part, log_share(q_part))
    return lane(finish(<Kl> 0, doubles(lane_sum(total))), 0)


def kl_rows(const floating[:, :] P, const floating[:, :] Q, floating[::1] out):
    """Write D(P[i]||Q[i]) to ``out``, and return the first invalid row or -1.

    Rows may lie anywhere, but each is contiguous.
    """
    cdef Py_ssize_t i, n_times = P.shape[1], invalid = -1
    cdef double[::1] scratch = np.empty(2 * round_up(n_times, DOUBLE_LANES))
    with nogil:
        for i in range(P.shape[0]):
            out[i] = kl_of_pair(&P[i, 0], &Q[i, 0], n_times, &scratch[0])
            if out[i] < 0:
                invalid = i
                break
    return invalid


cdef double kl_divergence(const double* p, const double* q, Py_ssize_t n_times) noexcept nogil:
    """See infotide/capi.pxd."""
    cdef double* scratch = <double*> malloc(2 * round_up(n_times, DOUBLE_LANES) * sizeof(double))
    cdef double divergence = kl_of_pair(p, q, n_times, scratch) if scratch else -1
    free(scratch)
    return NAN if divergence < 0 else divergence


kl_divergence_capsule = PyCapsule_New(<void*> kl_divergence, "kl_divergence", NULL)


# All pairs, with the second table's rows across the lanes.

def encode(
    const floating[:, ::1] X, str metric, floating[:, :, :, ::1] coded, int8_t[::1] gapped
):
    """Write ``coded[panel, time, (share, log), row in panel]``; return the first invalid row or -1.

    The share at a gap is NaN, and ``gapped`` is set for its panel. So is all of an empty row.
    """
    cdef Py_ssize_t panel, r, t, n_rows = X.shape[0], n_times = X.shape[1], width = coded.shape[3]
    cdef Py_ssize_t row, height, padded = round_up(n_times, DOUBLE_LANES)
    cdef double[:, :, ::1] scratch = np.zeros((2, width, padded))
    cdef double* shares = &scratch[0, 0, 0]
    cdef double* logs = &scratch[1, 0, 0]
    cdef Status[STRIP] statuses
    cdef bint weigh_logs = metric == "js"
    cdef floating* target
    cdef vdouble share
    with nogil:
        for panel in range((n_rows + width - 1) // width):
            height = min(width, n_rows - panel * width)
            for r in range(height):
                row = panel * width + r
                statuses[r] = read_profile(&X[row, 0], n_times, shares + r * padded)
                if statuses[r] == INVALID:
                    with gil:
                        return row
            for t from 0 <= t < height * padded by DOUBLE_LANES:  # one long loop hides the waits
                share = (<vdouble*> (shares + t))[0]
                (<vdouble*> (shares + t))[0] = floor_share(share)
                (<vdouble*> (logs + t))[0] = (
                    share * log_share(share) if weigh_logs else log_share(share)
                )
            for r in range(height):
                if statuses[r] != COMPLETE:
                    gapped[panel] |= statuses[r] == GAPPED
                    for t in range(n_times):
                        if statuses[r] == EMPTY or isnan(X[panel * width + r, t]):
                            shares[r * padded + t] = logs[r * padded + t] = NAN
                target = &coded[panel, 0, 0, r]
                for t in range(n_times):
                    target[2 * t * width] = shares[r * padded + t]
                    target[(2 * t + 1) * width] = logs[r * padded + t]
    return -1


cdef inline vector bank(vector* run, vector total) noexcept nogil:
    """Return the total with the run added, and leave in the run what rounding dropped (Kahan)."""
    cdef vector new_total = total + run[0]
    run[0] -= new_total - total
    return new_total


cdef inline void complete_tile(
    Metric metric, const floating* rows, const vector* columns, Py_ssize_t n_times, floating* out,
    Py_ssize_t stride,
) noexcept nogil:
    """Divergences of one panel of rows from one panel of columns."""
    cdef vector zero = like(columns[0], 0)
    cdef vector[TILE_ROWS][TILE_VECTORS] sums
    cdef volatile vector totals[TILE_ROWS][TILE_VECTORS]  # volatile leaves the registers to sums
    cdef Py_ssize_t r, c, start, _, run = RUN if vector is vfloat else LONGEST_PRODUCT
    for r in range(TILE_ROWS):
        for c in range(TILE_VECTORS):
            sums[r][c], totals[r][c] = zero, zero
    for start from 0 <= start < n_times by run:
        for _ in range(min(run, n_times - start)):
            for r in range(TILE_ROWS):
                for c in range(TILE_VECTORS):
                    sums[r][c] += term(
                        metric, like(zero, rows[r]), like(zero, rows[TILE_ROWS + r]),
                        columns[c], columns[TILE_VECTORS + c],
                    )
            rows += 2 * TILE_ROWS
            columns += 2 * TILE_VECTORS
        for r in range(TILE_ROWS):
            for c in range(TILE_VECTORS):
                totals[r][c] = bank(&sums[r][c], totals[r][c])
    for r in range(TILE_ROWS):
        for c in range(TILE_VECTORS):
            (<vector*> (out + r * stride))[c] = finish(metric, totals[r][c])


cdef inline void product_tile(
    const double* rows, const vdouble* columns, Py_ssize_t n_times, const double* own, double* out,
    Py_ssize_t stride,
) noexcept nogil:
    """KL as p . ln p - p . ln q: half the work, and float64 has the digits to spare."""
    cdef vdouble[TILE_ROWS][TILE_VECTORS] sums
    cdef Py_ssize_t r, c, _
    for r in range(TILE_ROWS):
        for c in range(TILE_VECTORS):
            sums[r][c] = doubles(0)
    for _ in range(n_times):
        for r in range(TILE_ROWS):
            for c in range(TILE_VECTORS):
                sums[r][c] += doubles(rows[r]) * columns[TILE_VECTORS + c]
        rows += 2 * TILE_ROWS
        columns += 2 * TILE_VECTORS
    for r in range(TILE_ROWS):
        for c in range(TILE_VECTORS):
            (<vdouble*> (out + r * stride))[c] = finish(<Kl> 0, doubles(own[r]) - sums[r][c])


cdef inline void own_products(const floating* rows, Py_ssize_t n_times, double* own) noexcept nogil:
    """p . ln p, summed in the order of `product_tile`, so that for equal rows the two cancel."""
    cdef vdouble total
    cdef const floating* panel
    cdef Py_ssize_t r, _
    for r from 0 <= r < TILE_ROWS by DOUBLE_LANES:
        total, panel = doubles(0), rows + r
        for _ in range(n_times):
            total += load_doubles(panel, TILE_ROWS) * load_doubles(panel + TILE_ROWS, TILE_ROWS)
            panel += 2 * TILE_ROWS
        (<vdouble*> (own + r))[0] = total


cdef inline vector over_common_points(
    Metric metric, const floating* row, const vector* columns, Py_ssize_t n_times
) noexcept nogil:
    """Divergences of one row of a panel from one vector of a panel, where there are gaps."""
    cdef vector zero = like(columns[0], 0), p_mass = zero, q_mass = zero, n_common = zero
    cdef vector total = zero, p, p_log, q, q_log, part, run = zero
    cdef Py_ssize_t t, start
    for t in range(n_times):
        p, q = like(zero, row[2 * t * TILE_ROWS]), columns[2 * t * TILE_VECTORS]
        p_mass += if_nan(p + q, zero, p)
        q_mass += if_nan(p + q, zero, q)
        n_common += if_nan(p + q, zero, like(zero, 1))
    cdef vector p_scale = like(zero, 1) / p_mass, p_shift = log(p_scale)
    cdef vector q_scale = like(zero, 1) / q_mass, q_shift = log(q_scale)

    for start from 0 <= start < n_times by RUN:
        for t in range(start, min(start + RUN, n_times)):
            p = p_scale * like(zero, row[2 * t * TILE_ROWS])
            q = q_scale * columns[2 * t * TILE_VECTORS]
            p_log = like(zero, row[(2 * t + 1) * TILE_ROWS])
            q_log = columns[(2 * t + 1) * TILE_VECTORS]
            if Metric is JensenShannon:
                p_log, q_log = p_scale * p_log + p * p_shift, q_scale * q_log + q * q_shift
            else:
                p_log, q_log = p_log + p_shift, q_log + q_shift
            part = term(metric, p, p_log, q, q_log)
            if Metric is Kl:
                part += q - p  # sums to zero, and cancels the rounding of the two scales
            run += if_nan(p + q, zero, part)
        total = bank(&run, total)
    cdef vector evidence = smaller(smaller(p_mass, q_mass), n_common - like(zero, 1))
    return if_less(zero, evidence, finish(metric, total), like(zero, NAN))


cdef inline void tile(
    Metric metric, const floating* rows, const vector* columns, Py_ssize_t n_times, bint gapped,
    floating* out, Py_ssize_t stride,
) noexcept nogil:
    cdef Py_ssize_t r, c
    if not gapped:
        complete_tile(metric, rows, columns, n_times, out, stride)
        return
    for r in range(TILE_ROWS):
        for c in range(TILE_VECTORS):
            (<vector*> (out + r * stride))[c] = over_common_points(
                metric, rows + r, columns + c, n_times
            )


cdef inline void metric_tile(
    int metric, const floating* rows, const vector* columns, Py_ssize_t n_times, bint gapped,
    floating* out, Py_ssize_t stride,
) noexcept nogil:
    if metric == 0:
        tile(<Kl> 0, rows, columns, n_times, gapped, out, stride)
    elif metric == 1:
        tile(<SymmetricKl> 0, rows, columns, n_times, gapped, out, stride)
    else:
        tile(<JensenShannon> 0, rows, columns, n_times, gapped, out, stride)


cdef inline void any_tile(
    int metric, const floating* rows, const floating* columns, Py_ssize_t n_times, bint gapped,
    const double* own, floating* out, Py_ssize_t stride,
) noexcept nogil:
    if floating is float:
        metric_tile(metric, rows, <const vfloat*> columns, n_times, gapped, out, stride)
    elif metric == 0 and not gapped and n_times <= LONGEST_PRODUCT:
        product_tile(rows, <const vdouble*> columns, n_times, own, out, stride)
    else:
        metric_tile(metric, rows, <const vdouble*> columns, n_times, gapped, out, stride)


cdef inline void keep_nearest(
    const vector* values, Py_ssize_t first, Py_ssize_t count,
    floating* nearest, Py_ssize_t* indices, Py_ssize_t k,
) noexcept nogil:
    """Offer the divergences of ``count`` columns, from ``first`` on, to one row's heap."""
    cdef Py_ssize_t start, v, j, lanes = sizeof(vector) // sizeof(floating)
    cdef uint64_t close
    cdef vector bound = like(values[0], nearest[0])
    if k == 1:  # only the least can enter, which spares the heap its hard-to-predict branches
        for v in range(count // lanes):
            bound = smaller(values[v], bound)
        bound = lane_min(bound)
    for start from 0 <= start < count by 64:
        close = 0
        for v in range(64 // lanes):
            close |= lanes_at_most(values[v], bound) << v * lanes
        close &= ~(<uint64_t> 0) >> max(start + 64 - count, 0)
        while close:
            j = lowest_bit(close)
            close &= close - 1
            if precedes((<floating*> values)[j], first + start + j, nearest[0], indices[0]):
                replace_worst(nearest, indices, k, (<floating*> values)[j], first + start + j)
        values += 64 // lanes


def compare(
    const floating[:, :, :, ::1] P, const int8_t[::1] p_gapped,
    const floating[:, :, :, ::1] Q, const int8_t[::1] q_gapped, Py_ssize_t n_columns,
    str metric, floating[:, ::1] out, Py_ssize_t[:, ::1] indices=None,
):
    """Write the divergences between two coded tables to ``out``.

    Given ``indices``, keep only each row's smallest, as many as fit, in increasing order.
    """
    cdef Py_ssize_t n_rows = out.shape[0], k = out.shape[1], n_times = P.shape[1]
    cdef Py_ssize_t width = Q.shape[3], first, top, left, height, count, r, p, j
    cdef Py_ssize_t block = STRIP * max(CACHED_BYTES // (2 * n_times * STRIP * P.itemsize), 1)
    cdef floating[TILE_ROWS][STRIP] strip
    cdef double[TILE_ROWS + DOUBLE_LANES] own
    cdef floating* target
    cdef floating* heap
    cdef Py_ssize_t* places
    cdef bint nearest_only = indices is not None, direct
    cdef int metric_index = ("kl", "symmetric_kl", "js").index(metric)
    with nogil:
        if nearest_only:
            out[:, :] = INFINITY
            indices[:, :] = -1
        for first from 0 <= first < n_columns by block:
            for top from 0 <= top < n_rows by TILE_ROWS:
                p, height = top // TILE_ROWS, min(<Py_ssize_t> TILE_ROWS, n_rows - top)
                if floating is double:
                    own_products(&P[p, 0, 0, 0], n_times, own)
                for left from first <= left < min(first + block, n_columns) by STRIP:
                    count = min(<Py_ssize_t> STRIP, n_columns - left)
                    direct = not nearest_only and height == TILE_ROWS and count % width == 0
                    target = &out[top, left] if direct else &strip[0][0]
                    for j in range(left // width, (left + count + width - 1) // width):
                        any_tile(
                            metric_index, &P[p, 0, 0, 0], &Q[j, 0, 0, 0], n_times,
                            p_gapped[p] or q_gapped[j], own, target + (j * width - left),
                            k if direct else STRIP,
                        )
                    for r in range(top, top if direct else top + height):
                        target = strip[r - top]
                        if not nearest_only:
                            memcpy(&out[r, left], target, count * sizeof(floating))
                            continue
                        heap, places = &out[r, 0], &indices[r, 0]
                        if floating is float:
                            keep_nearest(<vfloat*> target, left, count, heap, places, k)
                        else:
                            keep_nearest(<vdouble*> target, left, count, heap, places, k)
        for r in range(n_rows if nearest_only else 0):
            sort_heap(&out[r, 0], &indices[r, 0], k)
