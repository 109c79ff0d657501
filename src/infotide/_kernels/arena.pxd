"""Many arrays in one allocation.

A layout is one function that calls `take` for each array. Run on an arena without memory, it only
measures; run again with that many bytes, it sets the pointers.
"""

# AddressSanitizer knows only the ends of an allocation, so under it a fence follows each array.
cdef extern from * nogil:
    """
    #ifdef __SANITIZE_ADDRESS__
    #include <sanitizer/asan_interface.h>
    #define FENCE_BYTES 1024
    #else
    #define ASAN_POISON_MEMORY_REGION(start, n_bytes)
    #define FENCE_BYTES 0
    #endif
    """
    const size_t FENCE_BYTES
    void fence "ASAN_POISON_MEMORY_REGION"(const void* start, size_t n_bytes)

cdef enum:
    CACHE_LINE = 64


cdef struct Arena:
    char* memory
    size_t n_taken


cdef inline void* take(Arena* arena, size_t n_bytes) noexcept nogil:
    cdef size_t start = arena.n_taken
    arena.n_taken += (n_bytes + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE + FENCE_BYTES
    if not arena.memory:
        return NULL
    fence(arena.memory + start + n_bytes, arena.n_taken - start - n_bytes)
    return arena.memory + start
