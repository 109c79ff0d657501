# Constants of the quarter-box estimator, tabled at import.

cdef extern from *:
    bint likely(bint) nogil  # Cython's own hint to the compiler

cdef enum:
    ONE = 1 << 24  # fixed point
    CODE_BITS = 16
    N_TABLED = 4096
    N_QUANTILES = 1 << 14  # in each half of the normal distribution
    SCORE_SCALE = 512
    BLOCK = 256  # this many products of scores fit in 32 bits
    BIG_BOX = 63  # has no bias left
    SMALL_BOX = 8
    FULL_WEIGHT = 2
    SMALL_BOX_WEIGHT = 3  # also stands for the structure that is too fine for any box to show


cdef struct Plan:
    double z  # how far the boxes must exceed the Gaussian bound, in standard deviations
    int quiet_levels  # how many count below the last that stands out
    int n_trees


cdef inline Plan plan_for(Py_ssize_t n_rows) noexcept nogil:
    """The fewer the rows, the harder variation is to see, and the cheaper it is to look."""
    if n_rows < 32:
        return Plan(0, 2, 9)
    if n_rows < 128:
        return Plan(2.5, 3, 9)
    if n_rows < 1024:
        return Plan(4.5, 2, 9 if n_rows < 512 else 3)
    return Plan(4, 1, 2 if n_rows < 16384 else 1)


cdef struct BoxRule:
    int64_t bias  # the mean variation under independence
    int32_t weight
    int32_t noise


cdef int32_t[N_TABLED] DIGAMMA
cdef int64_t[N_TABLED] N_DIGAMMA
cdef int64_t[N_TABLED] N_LOG_N
cdef int16_t[N_QUANTILES] NORMAL_QUANTILES
cdef BoxRule[3][BIG_BOX + 1] BOX_RULES  # by the number of sides that are cut, and of points


cdef inline int64_t digamma(int64_t n) noexcept nogil:
    return DIGAMMA[n] if n < N_TABLED else llround(ONE * log(n - 0.5))


cdef inline int64_t split_n_digamma(
    int64_t n, int64_t a, int64_t b, int64_t c, int64_t d
) noexcept nogil:
    """The change in the sum of n digamma(n) when n is split into a, b, c and d."""
    if likely(n < N_TABLED):
        return N_DIGAMMA[a] + N_DIGAMMA[b] + N_DIGAMMA[c] + N_DIGAMMA[d] - N_DIGAMMA[n]
    return a * digamma(a) + b * digamma(b) + c * digamma(c) + d * digamma(d) - n * digamma(n)


cdef inline int64_t n_log_n(int64_t n) noexcept nogil:
    return N_LOG_N[n] if n < N_TABLED else llround(ONE * log(n) * n)


cdef void table_logarithms() noexcept:
    cdef double value = -0.5772156649015329
    cdef int n
    for n in range(1, N_TABLED):
        DIGAMMA[n] = llround(ONE * value)
        N_DIGAMMA[n] = <int64_t>n * DIGAMMA[n]
        N_LOG_N[n] = llround(ONE * log(n) * n)
        value += 1.0 / n


cdef void table_box_rules() noexcept:
    """With n points in parts of share p, the bias is n sum_{k >= n} (1 - p)^k / k."""
    cdef int n, n_cuts, n_parts, weight
    cdef double tail
    for n_cuts in range(1, 3):
        n_parts = 2 * n_cuts
        tail = log(n_parts)
        for n in range(2, BIG_BOX + 1):
            tail -= (1 - 1.0 / n_parts) ** (n - 1) / (n - 1)
            weight = SMALL_BOX_WEIGHT if n < SMALL_BOX else FULL_WEIGHT
            BOX_RULES[n_cuts][n] = BoxRule(
                llround(ONE * n * tail), weight, (n_parts - 1) * weight * weight
            )


cdef void table_normal_quantiles() noexcept:
    """Newton's method, each quantile starting from the one before."""
    cdef double z = 0, step, upper_tail
    cdef int i
    for i in range(N_QUANTILES):
        upper_tail = 0.5 - (i + 0.5) / (2 * N_QUANTILES)
        step = 1
        while fabs(step) > 1e-3:
            step = (0.5 * erfc(z / sqrt(2)) - upper_tail) * sqrt(2 * M_PI) * exp(0.5 * z * z)
            z += step
        NORMAL_QUANTILES[i] = llround(SCORE_SCALE * z)


table_logarithms()
table_box_rules()
table_normal_quantiles()
