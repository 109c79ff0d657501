"""infotide's kernels for other Cython code: ``from infotide.capi cimport kl_divergence``.

Every function runs without the GIL, may be called from several threads at once, and uses the
instruction set that was selected when ``infotide.capi`` was imported. Tables are C-ordered, one row
after another, and all sizes are at least one. Rows are non-negative and need not sum to one; NaN
means missing. Centres must be strictly positive and sum to one, as ``KLSOM.cluster_centers_`` do.
Pointers, centres and neighbours are trusted, and so are sizes, which have the limits of ``KLSOM``.

A function that returns ``int`` gives 0, or -1 if a row has a negative or infinite value, or -2 if
memory ran out.
"""

from libc.stdint cimport int32_t

# D(p||q), as infotide.kl_divergence. NaN also stands for invalid input.
cdef double kl_divergence(const double* p, const double* q, Py_ssize_t n_times) noexcept nogil

# Each row's nearest centre, or -1, and its divergence from it. Either output may be NULL.
cdef int nearest_centers(
    const double* rows, Py_ssize_t n_rows, const double* centers, Py_ssize_t n_nodes,
    Py_ssize_t n_times, int32_t* labels, double* divergences,
) noexcept nogil

# One online step for each row in turn. The nearest centre moves towards the row by rate, and the
# n_neighbors nodes in its row of neighbors (-1 for none, as KLSOM.neighbors_) by neighbor_rate.
# Rates lie between 0 and 1. On failure the centres are unchanged.
cdef int kohonen_update(
    const double* rows, Py_ssize_t n_rows, double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times,
    const int32_t* neighbors, Py_ssize_t n_neighbors, double rate, double neighbor_rate,
) noexcept nogil

# The quarter-box mutual information of any real values, as infotide.mutual_info. NaN if fewer than
# two pairs are complete, n is past that function's limit, or memory ran out.
cdef double mutual_info(const double* x, const double* y, Py_ssize_t n) noexcept nogil
