/* The integer matrix product for weights in safe pairs, whose sums vpmaddubsw cannot saturate.
 *
 * Widening a pair's sum takes a second multiplication, and multipliers set the pace. So the pairs
 * of a quiet span (kernels/spans.h) add up in 16 bits, and are widened once. */
#include "kernels/x86/products_avx2.h"

enum {
    STEP = 4,
    SPAN_VECTORS = QM_SPAN / STEP * VECTORS,
    LINE = 64,
    LINES_AHEAD = 3 /* for each span of a tile, so that four tiles fetch the next panel */
};

/* The activations of a tile, and the weights that they meet. */
typedef struct {
    const uint8_t *a;
    size_t rows, stride;
    const vint *w;
} operands;

INLINE operands operands_at(const qm_gemm *gemm, size_t row, size_t rows, size_t k)
{
    return (operands){(const uint8_t *)gemm->a + row * gemm->a_stride + k, rows, gemm->a_stride,
                      (const vint *)gemm->panel + (1 + k / STEP) * VECTORS};
}

/* The sums leave no registers for the weights. */
INLINE void dot_paired(vint sums[VECTORS], size_t vectors, vint x, const vint *w, vint ones)
{
    vint products;
    if (vectors == 1) {
        __asm__("vpmaddubsw %2, %1, %1\n\tvpmaddwd %3, %1, %1\n\tvpaddd %1, %0, %0"
                : "+x"(sums[0]), "+&x"(x)
                : "m"(w[0]), "x"(ones));
        return;
    }
    __asm__("vpmaddubsw %4, %3, %2\n\tvpmaddubsw %5, %3, %3\n\t"
            "vpmaddwd %6, %2, %2\n\tvpmaddwd %6, %3, %3\n\t"
            "vpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
            : "+x"(sums[0]), "+x"(sums[1]), "=&x"(products), "+&x"(x)
            : "m"(w[0]), "m"(w[1]), "x"(ones));
}

/* Sets each row of `out` to its products plus `start`, whose rows are `start_stride` apart. */
INLINE void add_widely(operands o, size_t vectors, size_t depth, const vint *start,
                       size_t start_stride, vint *out)
{
    const vint ones = _mm256_set1_epi16(1);
    vint sums[ROWS][VECTORS];
    UNROLL
    for (size_t i = 0; i < o.rows * VECTORS; i++)
        sums[i / VECTORS][i % VECTORS] =
            i % VECTORS < vectors ? load_ints(start + i / VECTORS * start_stride + i % VECTORS)
                                  : zero_ints();
    for (const uint8_t *end = o.a + depth; o.a < end; o.a += STEP, o.w += VECTORS) {
        UNROLL
        for (size_t m = 0; m < o.rows; m++)
            dot_paired(sums[m], vectors, spread_word(o.a + m * o.stride), o.w, ones);
    }
    UNROLL
    for (size_t i = 0; i < o.rows * VECTORS; i++)
        out[i] = sums[i / VECTORS][i % VECTORS];
}

INLINE void multiply_widely(const qm_gemm *gemm, void *context, size_t row, size_t rows, vint *out)
{
    (void)context;
    add_widely(operands_at(gemm, row, rows, 0), VECTORS, gemm->depth, gemm->panel, 0, out);
}

/* For a last panel that is half empty. */
INLINE void multiply_half(const qm_gemm *gemm, void *context, size_t row, size_t rows, vint *out)
{
    (void)context;
    add_widely(operands_at(gemm, row, rows, 0), 1, gemm->depth, gemm->panel, 0, out);
}

/* ---- By spans. Each adds its products with the activations less their centre. ---- */

typedef struct {
    size_t count;
    const vint *weight_sums;
    const int32_t *limits;
    vint minus_centre;
    vint start[VECTORS]; /* the biases, plus the centre's products with all spans */
    uintptr_t ahead, end_ahead;
} spans;

/* What taking off the centre adds to a span's sums. */
INLINE vint centre_products(const spans *s, size_t span, size_t v)
{
    return _mm256_madd_epi16(load_ints(s->weight_sums + span * VECTORS + v), s->minus_centre);
}

INLINE void find_spans(const qm_gemm *gemm, spans *s)
{
    s->count = gemm->depth / QM_SPAN;
    s->weight_sums = operands_at(gemm, 0, 0, gemm->depth).w;
    s->limits = (const int32_t *)(s->weight_sums + s->count * VECTORS);
    s->minus_centre = _mm256_set1_epi16((int16_t)-gemm->centre);
    s->ahead = (uintptr_t)(s->limits + qm_span_room(gemm->depth));
    s->end_ahead = 2 * s->ahead - (uintptr_t)gemm->panel + LINE;
    for (size_t v = 0; v < VECTORS; v++) {
        vint sum = load_ints((const vint *)gemm->panel + v);
        for (size_t span = 0; span < s->count; span++)
            sum = _mm256_sub_epi32(sum, centre_products(s, span, v));
        s->start[v] = sum;
    }
}

/* A quiet span needs all sixteen registers, and no compiler keeps it in them. Row m sums in ymm<m>
 * and ymm1<m>. The weights are in ymm6 and ymm7, and ymm8 and ymm9 are for passing values. */
/* clang-format off */
#define EACH_ROW(rows, text) ".irp m, " rows "\n" text ".endr\n"
#define ADD_QUIET_SPAN(rows)                                                                       \
    __asm__ volatile(                                                                              \
        "vmovdqu %[minus_centre], %%ymm8\n"                                                        \
        "vpmullw (%[sums]), %%ymm8, %%ymm6\n"                                                      \
        "vpmullw 32(%[sums]), %%ymm8, %%ymm7\n"                                                    \
        EACH_ROW(rows,                                                                             \
            "vmovdqa %%ymm6, %%ymm\\m\n"                                                           \
            "vmovdqa %%ymm7, %%ymm1\\m\n")                                                         \
        ".irp k, 0, 4, 8, 12, 16, 20, 24, 28\n"                                                    \
        "vmovdqu 16 * \\k(%[w]), %%ymm6\n"                                                         \
        "vmovdqu 16 * \\k + 32(%[w]), %%ymm7\n"                                                    \
        EACH_ROW(rows,                                                                             \
            ".if \\m == 0\n vpbroadcastd \\k(%[a]), %%ymm8\n"                                      \
            ".elseif \\m < 3\n vpbroadcastd \\k(%[a], %[stride], \\m), %%ymm8\n"                   \
            ".elseif \\m == 3\n vpbroadcastd \\k(%[a3]), %%ymm8\n"                                 \
            ".else\n vpbroadcastd \\k(%[a3], %[stride], \\m - 3), %%ymm8\n"                        \
            ".endif\n"                                                                             \
            "vpmaddubsw %%ymm6, %%ymm8, %%ymm9\n"                                                  \
            "vpmaddubsw %%ymm7, %%ymm8, %%ymm8\n"                                                  \
            "vpaddw %%ymm9, %%ymm\\m, %%ymm\\m\n"                                                  \
            "vpaddw %%ymm8, %%ymm1\\m, %%ymm1\\m\n")                                               \
        ".endr\n"                                                                                  \
        "vpbroadcastd %[ones], %%ymm8\n"                                                           \
        EACH_ROW(rows,                                                                             \
            "vpmaddwd %%ymm8, %%ymm\\m, %%ymm6\n"                                                  \
            "vpmaddwd %%ymm8, %%ymm1\\m, %%ymm7\n"                                                 \
            "vpaddd 64 * \\m(%[totals]), %%ymm6, %%ymm6\n"                                         \
            "vpaddd 64 * \\m + 32(%[totals]), %%ymm7, %%ymm7\n"                                    \
            "vmovdqu %%ymm6, 64 * \\m(%[totals])\n"                                                \
            "vmovdqu %%ymm7, 64 * \\m + 32(%[totals])\n")                                          \
        :                                                                                          \
        : [a] "r"(o.a), [a3] "r"((uintptr_t)o.a + 3 * o.stride), [stride] "r"(o.stride),           \
          [w] "r"(o.w), [sums] "r"(s->weight_sums + span * VECTORS), [totals] "r"(totals),         \
          [minus_centre] "m"(s->minus_centre), [ones] "m"(ones)                                    \
        : "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8",        \
          "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")
/* clang-format on */

INLINE void add_quiet_span(operands o, const spans *s, size_t span, vint *totals)
{
    static const uint32_t ones = 0x10001;
    if (o.rows == ROWS)
        ADD_QUIET_SPAN("0, 1, 2, 3, 4, 5");
    else if (o.rows == 2)
        ADD_QUIET_SPAN("0, 1");
    else
        ADD_QUIET_SPAN("0");
}

INLINE void add_loud_span(operands o, const spans *s, size_t span, vint *totals)
{
    UNROLL
    for (size_t i = 0; i < o.rows * VECTORS; i++)
        totals[i] = _mm256_add_epi32(totals[i], centre_products(s, span, i % VECTORS));
    add_widely(o, VECTORS, QM_SPAN, totals, VECTORS, totals);
}

/* A bit for each span of the group from `span` on, set if it is loud in any of the rows. */
INLINE unsigned find_loud(const qm_gemm *gemm, const spans *s, size_t row, size_t rows, size_t span)
{
    vint most = zero_ints();
    UNROLL
    for (size_t m = row; m < row + rows; m++)
        most = _mm256_max_epi32(most, load_ints(gemm->energies + m * gemm->energy_stride + span));
    return (unsigned)_mm256_movemask_ps(
        (vfloat)_mm256_cmpgt_epi32(most, load_ints(s->limits + span)));
}

/* Panels follow each other, and come from memory faster than one tile alone can fetch them. */
INLINE void fetch_ahead(spans *s)
{
    if (s->ahead >= s->end_ahead)
        return;
    UNROLL
    for (size_t i = 0; i < LINES_AHEAD; i++, s->ahead += LINE)
        fetch(s->ahead);
}

INLINE void multiply_by_spans(const qm_gemm *gemm, void *context, size_t row, size_t rows,
                              vint *out)
{
    spans *s = context;
    operands o = operands_at(gemm, row, rows, 0);
    UNROLL
    for (size_t i = 0; i < rows * VECTORS; i++)
        out[i] = s->start[i % VECTORS];
    unsigned loud = 0;
    for (size_t span = 0; span < s->count; span++, o.a += QM_SPAN, o.w += SPAN_VECTORS) {
        loud = span % QM_SPAN_GROUP == 0 ? find_loud(gemm, s, row, rows, span) : loud >> 1;
        fetch_ahead(s);
        if (loud & 1)
            add_loud_span(o, s, span, out);
        else
            add_quiet_span(o, s, span, out);
    }
    if (gemm->depth % QM_SPAN)
        add_widely(o, VECTORS, gemm->depth % QM_SPAN, out, VECTORS, out);
}

/* Not inlined, so that the plain product keeps its registers. */
__attribute__((noinline)) static void gemm_by_spans(const qm_gemm *gemm, const qm_requant *requant,
                                                    size_t channel)
{
    spans s;
    find_spans(gemm, &s);
    multiply_tiles(gemm, requant, channel, multiply_by_spans, &s);
}

static void gemm_u8_paired(const qm_gemm *gemm, const qm_requant *requant, size_t channel)
{
    if (gemm->columns <= LANES)
        multiply_tiles(gemm, requant, channel, multiply_half, NULL);
    else if (gemm->energies)
        gemm_by_spans(gemm, requant, channel);
    else
        multiply_tiles(gemm, requant, channel, multiply_widely, NULL);
}

/* ---- Measuring activations ---- */

/* Parts of the energies of a span's halves, which take turns in the lanes. */
INLINE vint energy_parts(const uint8_t *a, vint centre)
{
    const vint codes = load_ints(a);
    const vint low = _mm256_sub_epi16(_mm256_unpacklo_epi8(codes, zero_ints()), centre),
               high = _mm256_sub_epi16(_mm256_unpackhi_epi8(codes, zero_ints()), centre);
    return _mm256_add_epi32(_mm256_madd_epi16(low, low), _mm256_madd_epi16(high, high));
}

/* Leaves the two halves of each span side by side, in each lane of 128 bits. */
INLINE vint fold_two(vint first, vint second)
{
    return _mm256_add_epi32(_mm256_unpacklo_epi64(first, second),
                            _mm256_unpackhi_epi64(first, second));
}

INLINE vfloat fold_across(vint low, vint high)
{
    return (vfloat)_mm256_add_epi32(_mm256_permute2x128_si256(low, high, 0x20),
                                    _mm256_permute2x128_si256(low, high, 0x31));
}

static void measure(size_t depth, const uint8_t *a, int32_t centre, int32_t *energies)
{
    const size_t count = depth / QM_SPAN;
    const vint spread = _mm256_set1_epi16((int16_t)centre);
    for (size_t first = 0; first < count; first += QM_SPAN_GROUP) {
        vint parts[QM_SPAN_GROUP];
        UNROLL
        for (size_t i = 0; i < QM_SPAN_GROUP; i++)
            parts[i] =
                first + i < count ? energy_parts(a + (first + i) * QM_SPAN, spread) : zero_ints();
        const vfloat early =
                         fold_across(fold_two(parts[0], parts[1]), fold_two(parts[4], parts[5])),
                     late = fold_across(fold_two(parts[2], parts[3]), fold_two(parts[6], parts[7]));
        _mm256_storeu_si256((void *)(energies + first),
                            _mm256_max_epi32((vint)_mm256_shuffle_ps(early, late, 0x88),
                                             (vint)_mm256_shuffle_ps(early, late, 0xdd)));
    }
}

void qm_install_paired_avx2(qm_kernels *table)
{
    table->gemm_u8_paired =
        (qm_gemm_u8_form){gemm_u8_paired, {ROWS, COLUMNS, COLUMNS, STEP, true}, .measure = measure};
}
