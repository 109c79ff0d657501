"""The cimport interface, which capi.pxd describes. Each function forwards to the selected build."""

from cpython.pycapsule cimport PyCapsule_GetPointer

from infotide import _kernels

ctypedef double (*OfPair)(const double*, const double*, Py_ssize_t) noexcept nogil
ctypedef int (*Search)(
    const double*, Py_ssize_t, const double*, Py_ssize_t, Py_ssize_t, int32_t*, double*
) noexcept nogil
ctypedef int (*Update)(
    const double*, Py_ssize_t, double*, Py_ssize_t, Py_ssize_t, const int32_t*, Py_ssize_t, double,
    double,
) noexcept nogil


cdef void* exported(kernel, str name) except NULL:
    return PyCapsule_GetPointer(getattr(kernel, f"{name}_capsule"), name.encode())


cdef OfPair selected_divergence = <OfPair> exported(_kernels.divergence, "kl_divergence")
cdef Search selected_search = <Search> exported(_kernels.kohonen, "nearest_centers")
cdef Update selected_update = <Update> exported(_kernels.kohonen, "kohonen_update")
cdef OfPair selected_information = <OfPair> exported(_kernels.quarterbox, "mutual_info")


cdef double kl_divergence(const double* p, const double* q, Py_ssize_t n_times) noexcept nogil:
    return selected_divergence(p, q, n_times)


cdef int nearest_centers(
    const double* rows, Py_ssize_t n_rows, const double* centers, Py_ssize_t n_nodes,
    Py_ssize_t n_times, int32_t* labels, double* divergences,
) noexcept nogil:
    return selected_search(rows, n_rows, centers, n_nodes, n_times, labels, divergences)


cdef int kohonen_update(
    const double* rows, Py_ssize_t n_rows, double* centers, Py_ssize_t n_nodes, Py_ssize_t n_times,
    const int32_t* neighbors, Py_ssize_t n_neighbors, double rate, double neighbor_rate,
) noexcept nogil:
    return selected_update(
        rows, n_rows, centers, n_nodes, n_times, neighbors, n_neighbors, rate, neighbor_rate
    )


cdef double mutual_info(const double* x, const double* y, Py_ssize_t n) noexcept nogil:
    return selected_information(x, y, n)
