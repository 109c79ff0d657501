/* Forced into every C file by `.ci/portability avx512`. It makes the AVX2 build take the AVX-512
   branch of simd.h, with the intrinsics emulated, for processors that lack them. */
#if defined(__AVX2__) && !defined(__AVX512F__)
#include <Python.h>
#include <immintrin.h>
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512/cast.h>
#include <simde/x86/avx512/cmp.h>
#include <simde/x86/avx512/insert.h>
#include <simde/x86/avx512/madd.h>
#include <simde/x86/avx512/max.h>
#include <simde/x86/avx512/min.h>
#include <simde/x86/avx512/set1.h>
#include <simde/x86/avx512/sqrt.h>

/* SIMDe 0.7 lacks these four. A masked load does not touch the memory of the lanes left out. */
#define MASKED_LOAD(V, mask, p) ({ \
    V loaded = {0}; \
    for (int i = 0; i < 8; i++) if ((mask) >> i & 1) loaded[i] = (p)[i]; \
    loaded; })
#define _mm256_maskz_loadu_ps(mask, p) MASKED_LOAD(simde__m256, mask, p)
#define _mm512_maskz_loadu_pd(mask, p) MASKED_LOAD(simde__m512d, mask, p)
#define _mm512_cvtps_pd(v) __builtin_convertvector(v, simde__m512d)
#define _mm512_cvtps_epi32(v) ({ \
    union { simde__m512 whole; __m256 half[2]; __m256i rounded[2]; } u = {v}; \
    for (int i = 0; i < 2; i++) u.rounded[i] = _mm256_cvtps_epi32(u.half[i]); \
    u.whole; })

#undef _mm512_madd_epi16 /* whose alias there takes the wrong arguments */
#define _mm512_madd_epi16 simde_mm512_madd_epi16

#define __AVX512F__ 1
#endif
