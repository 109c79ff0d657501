"""Which of the kernels' builds this processor can run."""

cdef extern from *:
    """
    #ifdef INFOTIDE_X86_BUILDS
    #define cpu_has(feature) __builtin_cpu_supports(feature)
    #else
    #define cpu_has(feature) 0
    #endif
    #define RUNS_AVX2 (cpu_has("avx2") && cpu_has("fma") && cpu_has("bmi") && cpu_has("bmi2"))
    #define RUNS_AVX512 (RUNS_AVX2 && cpu_has("avx512f") && cpu_has("avx512bw") \
        && cpu_has("avx512cd") && cpu_has("avx512dq") && cpu_has("avx512vl"))
    """
    bint RUNS_AVX2
    bint RUNS_AVX512


def supported_instruction_sets():
    """Return the names of the builds that run here, fastest last."""
    runs = {"baseline": True, "avx2": RUNS_AVX2, "avx512": RUNS_AVX512}
    return [name for name in runs if runs[name]]
