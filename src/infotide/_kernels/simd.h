/* Vector primitives for float and double, on the vector extension of GCC and Clang.
   simd.pxd says what each one does. Algorithms belong in Cython, not here. */
#ifndef INFOTIDE_SIMD_H
#define INFOTIDE_SIMD_H
#include <stddef.h>
#include <stdint.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(operation) _mm512_##operation
#define AT_MOST(suffix, a, b) X86(cmp_##suffix##_mask)(a, b, _CMP_LE_OQ)
#define WIDEN(v) _mm512_cvtps_pd(v)
#define JOIN(a, b) _mm512_insertf32x8(_mm512_castps256_ps512(a), b, 1)
#define FIRST_FLOATS(p, n) _mm256_maskz_loadu_ps((1u << (n)) - 1, p)
#define FIRST_DOUBLES(p, n) _mm512_maskz_loadu_pd((1u << (n)) - 1, p)
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(operation) _mm256_##operation
#define AT_MOST(suffix, a, b) X86(movemask_##suffix)((__typeof__(a))((a) <= (b)))
#define WIDEN(v) _mm256_cvtps_pd(v)
#define JOIN(a, b) _mm256_set_m128(b, a)
#define FIRST_FLOATS(p, n) _mm_maskload_ps(p, (__m128i)((__v4si){0, 1, 2, 3} < (int)(n)))
#define FIRST_DOUBLES(p, n) _mm256_maskload_pd(p, (__m256i)((__v4di){0, 1, 2, 3} < (long long)(n)))
#else
#define VECTOR_BYTES 16
#ifdef __SSE2__
#define X86(operation) _mm_##operation
#define AT_MOST(suffix, a, b) X86(movemask_##suffix)((__typeof__(a))((a) <= (b)))
#else
#define AT_MOST(suffix, a, b) ({ \
    unsigned bits = 0; \
    for (int i = 0; i < LANES(a); i++) bits |= (unsigned)(a[i] <= b[i]) << i; \
    bits; })
#endif
#define WIDEN(v) __builtin_convertvector(v, vdouble)
#define JOIN(a, b) ((vfloat){a[0], a[1], b[0], b[1]})
#define FIRST_FLOATS(p, n) ((vfloat_half){*(p)})
#define FIRST_DOUBLES(p, n) ((vdouble){*(p)})
#endif

#ifdef X86
#include <immintrin.h>
#define SMALLER(suffix, a, b) X86(min_##suffix)(a, b)
#define LARGER(suffix, a, b) X86(max_##suffix)(a, b)
#else
#define SMALLER(suffix, a, b) BLEND(a < b, a, b)
#define LARGER(suffix, a, b) BLEND(a > b, a, b)
#endif

enum { FLOAT_LANES = VECTOR_BYTES / 4, DOUBLE_LANES = VECTOR_BYTES / 8 };

/* Aligned as their scalars are, so a cast pointer loads and stores anywhere. */
#define VECTOR(scalar, bytes) \
    __attribute__((vector_size(bytes), aligned(sizeof(scalar)), may_alias))
typedef float vfloat VECTOR(float, VECTOR_BYTES);
typedef double vdouble VECTOR(double, VECTOR_BYTES);
typedef float vfloat_half VECTOR(float, VECTOR_BYTES / 2);
typedef int32_t vintegers VECTOR(int32_t, VECTOR_BYTES);
typedef uint32_t vfloat_bits VECTOR(uint32_t, VECTOR_BYTES);
typedef uint64_t vdouble_bits VECTOR(uint64_t, VECTOR_BYTES);

#define PRIMITIVE static inline __attribute__((always_inline))
#define FUSED(n, name) __pyx_fuse_##n##name /* Cython's name for a function's nth specialisation */
#define LANES(v) ((int)(sizeof(v) / sizeof((v)[0])))
#define BLEND(mask, yes, no) \
    ((__typeof__(yes))(((mask) & (__typeof__(mask))(yes)) | (~(mask) & (__typeof__(mask))(no))))

#define DEFINE_PRIMITIVES(n, scalar, V, suffix, one, digits, bias, root_half) \
    PRIMITIVE double FUSED(n, lane)(V v, ptrdiff_t index) { return v[index]; } \
    PRIMITIVE V FUSED(n, like)(V v, double x) { return (scalar)x - (V){0}; } \
    PRIMITIVE V FUSED(n, if_less)(V a, V b, V yes, V no) { return BLEND(a < b, yes, no); } \
    PRIMITIVE V FUSED(n, if_nan)(V a, V yes, V no) { return BLEND(a != a, yes, no); } \
    PRIMITIVE V FUSED(n, smaller)(V a, V b) { return SMALLER(suffix, a, b); } \
    PRIMITIVE V FUSED(n, larger)(V a, V b) { return LARGER(suffix, a, b); } \
    PRIMITIVE uint64_t FUSED(n, lanes_at_most)(V a, V b) { return (unsigned)AT_MOST(suffix, a, b); } \
    PRIMITIVE V FUSED(n, exponent)(V v) { \
        V##_bits biased = ((V##_bits)v + ((bias << digits) - root_half)) >> digits; \
        V units = FUSED(n, like)(v, one << digits); /* its lowest bit is worth one */ \
        return (V)(biased | (V##_bits)units) - (units + (scalar)bias); \
    } \
    PRIMITIVE V FUSED(n, significand)(V v) { \
        V##_bits moved = (V##_bits)v + ((bias << digits) - root_half); \
        return (V)((moved & ((one << digits) - 1)) + root_half); \
    }
DEFINE_PRIMITIVES(0, float, vfloat, ps, 1u, 23, 127u, 0x3f3504f3u)
DEFINE_PRIMITIVES(1, double, vdouble, pd, UINT64_C(1), 52, UINT64_C(1023), 0x3fe6a09e667f3bcdu)

PRIMITIVE vfloat floats(double x) { return (float)x - (vfloat){0}; }
PRIMITIVE vdouble doubles(double x) { return x - (vdouble){0}; }

PRIMITIVE vdouble FUSED(0, load_doubles)(const float *p, ptrdiff_t n) {
    return WIDEN(n >= DOUBLE_LANES ? *(const vfloat_half *)p : (vfloat_half)FIRST_FLOATS(p, n));
}
PRIMITIVE vdouble FUSED(1, load_doubles)(const double *p, ptrdiff_t n) {
    return n >= DOUBLE_LANES ? *(const vdouble *)p : (vdouble)FIRST_DOUBLES(p, n);
}
PRIMITIVE vfloat load_integers(const int32_t *p) {
    return __builtin_convertvector(*(const vintegers *)p, vfloat);
}
PRIMITIVE void store_integers(int32_t *p, vfloat v) {
    *(vintegers *)p = __builtin_convertvector(v, vintegers);
}
PRIMITIVE vfloat narrow(vdouble low, vdouble high) {
    vfloat_half a = __builtin_convertvector(low, vfloat_half);
    vfloat_half b = __builtin_convertvector(high, vfloat_half);
    return JOIN(a, b);
}

/* Lane i of the result is lane `source` of a followed by b. */
#define UNROLLED _Pragma("GCC unroll 16")
#ifdef __clang__
#define SHUFFLE(V, a, b, source) ({ \
    V picked = a; \
    UNROLLED for (int i = 0; i < LANES(a); i++) \
        picked[i] = (source) < LANES(a) ? a[(source) % LANES(a)] : b[(source) % LANES(a)]; \
    picked; })
#else
#define SHUFFLE(V, a, b, source) ({ \
    V##_bits sources = {0}; \
    UNROLLED for (int i = 0; i < LANES(a); i++) sources[i] = source; \
    __builtin_shuffle(a, b, sources); })
#endif
#define BUTTERFLY(V, v, combined) \
    UNROLLED for (int level = __builtin_ctz(LANES(v)) - 1; level >= 0; level--) { \
        V partner = SHUFFLE(V, v, v, i ^ (1 << level)); \
        v = combined; \
    }
#define DEFINE_REDUCTIONS(n, V, suffix) \
    PRIMITIVE double FUSED(n, lane_sum)(V v) { BUTTERFLY(V, v, v + partner) return v[0]; } \
    PRIMITIVE V FUSED(n, lane_min)(V v) { BUTTERFLY(V, v, SMALLER(suffix, v, partner)) return v; }
DEFINE_REDUCTIONS(0, vfloat, ps)
DEFINE_REDUCTIONS(1, vdouble, pd)
PRIMITIVE vfloat lane_sums(vfloat *v) {
    UNROLLED for (int level = __builtin_ctz(FLOAT_LANES) - 1; level >= 0; level--)
        UNROLLED for (int j = 0; j < 1 << level; j++) {
            int step = 1 << level;
            vfloat a = v[j], b = v[j + step];
            v[j] = SHUFFLE(vfloat, a, b, i & step ? FLOAT_LANES + i : i)
                 + SHUFFLE(vfloat, a, b, i & step ? FLOAT_LANES + i - step : i + step);
        }
    return v[0];
}
/* Blocks of four lanes are swapped and lanes within them interleaved: one instruction either way. */
#define EXCHANGED(high) (step < 4 \
    ? (i & ~3) + (i & 3) / 2 + 2 * high + (i & 1) * FLOAT_LANES \
    : (i & ~step) + high * step + (i & step ? FLOAT_LANES : 0))
PRIMITIVE void transpose(vfloat *v) {
    UNROLLED for (int level = __builtin_ctz(FLOAT_LANES) - 1; level >= 0; level--)
        UNROLLED for (int j = 0; j < FLOAT_LANES; j++) {
            int step = 1 << level;
            if (j & step) continue;
            vfloat a = v[j], b = v[j + step];
            v[j] = SHUFFLE(vfloat, a, b, EXCHANGED(0));
            v[j + step] = SHUFFLE(vfloat, a, b, EXCHANGED(1));
        }
}

#ifdef X86
typedef int16_t coarse;
typedef vintegers vpair, vsum;
typedef int32_t coarse_pair __attribute__((aligned(2), may_alias));
typedef __typeof__(X86(set1_epi32)(0)) x86_integers;
PRIMITIVE vfloat root(vfloat v) { return X86(sqrt_ps)(v); }
PRIMITIVE coarse coarsen(double x) { return (coarse)(int32_t)(x + __builtin_copysign(0.5, x)); }
PRIMITIVE vpair pair_up(vfloat a, vfloat b) {
    vfloat_bits low = (vfloat_bits)X86(cvtps_epi32)(a), high = (vfloat_bits)X86(cvtps_epi32)(b);
    return (vpair)((low & 0xffff) | high << 16);
}
PRIMITIVE vsum add_products(vsum sum, vpair a, const coarse *b) {
    return sum + (vsum)X86(madd_epi16)((x86_integers)a, X86(set1_epi32)(*(const coarse_pair *)b));
}
#else /* no instruction multiplies 16-bit integers faster than floats */
typedef float coarse;
typedef struct { vfloat first, second; } vpair;
typedef vfloat vsum;
PRIMITIVE vfloat root(vfloat v) {
    UNROLLED for (int i = 0; i < FLOAT_LANES; i++) v[i] = __builtin_sqrtf(v[i]);
    return v;
}
PRIMITIVE coarse coarsen(double x) { return x; }
PRIMITIVE vpair pair_up(vfloat a, vfloat b) { return (vpair){a, b}; }
PRIMITIVE vsum add_products(vsum sum, vpair a, const coarse *b) {
    return sum + a.first * b[0] + a.second * b[1];
}
#endif
PRIMITIVE vsum no_sum(void) { return (vsum){0}; }
PRIMITIVE vfloat sum_as_floats(vsum sum) { return __builtin_convertvector(sum, vfloat); }

#define lowest_bit(bits) __builtin_ctzll(bits)
#if defined(__POPCNT__) || !defined(__x86_64__)
#define count_bits(bits) __builtin_popcountll(bits)
#else /* four lanes, so a table in a constant beats the library call */
#define count_bits(bits) ((int)(0x4332322132212110u >> 4 * (bits)) & 7)
#endif
#define prefetch(address) __builtin_prefetch(address)
#endif
