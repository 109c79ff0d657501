"""A module that builds on infotide's C interface, as another project's would."""

from libc.stdint cimport int32_t

from infotide.capi cimport kl_divergence, kohonen_update, mutual_info, nearest_centers


cdef double[4] P = [4, 3, 2, 1]
cdef double[4] Q = [1, 2, 3, 5]


def divergence_and_information():
    cdef double divergence, information
    with nogil:
        divergence, information = kl_divergence(P, Q, 4), mutual_info(P, Q, 4)
    return divergence, information


def step_and_assign(rows, centers, neighbors, labels, divergences):
    cdef Py_ssize_t n_rows = len(rows), n_nodes = len(centers), n_times = rows.shape[1]
    cdef double* x = <double*> address(rows)
    cdef double* c = <double*> address(centers)
    cdef double* found = <double*> address(divergences)
    cdef int32_t* sides = <int32_t*> address(neighbors)
    cdef int32_t* nodes = <int32_t*> address(labels)
    cdef int updated, assigned
    with nogil:
        updated = kohonen_update(x, n_rows, c, n_nodes, n_times, sides, 2, 0.2, 0.05)
        assigned = nearest_centers(x, n_rows, c, n_nodes, n_times, nodes, found)
    return updated, assigned


cdef size_t address(array):
    return array.ctypes.data
