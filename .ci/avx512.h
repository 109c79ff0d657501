/* Forced into every C file by `.ci/portability avx512`. It makes the AVX2 build take the AVX-512
   branch of simd.h, with the intrinsics emulated, for processors that lack them. */
#if defined(__AVX2__) && !defined(__AVX512F__)
#include <Python.h>
#include <immintrin.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/insert.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>

/* SIMDe 0.7 lacks these three. A masked load does not touch the memory of the lanes left out. */
#define MASKED_LOAD(V, mask, p) ({ \
    V loaded = {0}; \
    for (int i = 0; i < 8; i++) if ((mask) >> i & 1) loaded[i] = (p)[i]; \
    loaded; })
#define _mm256_maskz_loadu_ps(mask, p) MASKED_LOAD(simde__m256, mask, p)
#define _mm512_maskz_loadu_pd(mask, p) MASKED_LOAD(simde__m512d, mask, p)
#define _mm512_cvtps_pd(v) __builtin_convertvector(v, simde__m512d)

#define __AVX512F__ 1
#endif
