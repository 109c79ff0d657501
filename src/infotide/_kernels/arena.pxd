"""Many arrays in one block of memory.

A layout is one function that calls `take` for each array. Run on an arena without memory, it only
adds up the size.
"""


cdef struct Arena:
    char* memory
    size_t n_taken


cdef inline void* take(Arena* arena, size_t n_bytes) noexcept nogil:
    cdef size_t start = arena.n_taken
    arena.n_taken += (n_bytes + 63) // 64 * 64
    return arena.memory + start if arena.memory else NULL
