/* The integer matrix product with the DSP extension, whose smlad makes two 16-bit products.
 *
 * A panel has four columns and a step of 4, so a word holds four weights of one column. Its even
 * bytes meet the even codes of a row, and its odd bytes the odd ones. */
#ifndef QM_KERNELS_ARM_GEMM_DSP_H
#define QM_KERNELS_ARM_GEMM_DSP_H

#include "kernels/arm/finish_dsp.h"

/* Widens four codes at a time to 16 bits: the even ones of each row, then the odd ones. */
static inline void qm_widen_two_rows(const uint8_t *a, const uint8_t *b, size_t depth, void *wide)
{
    uint32_t p, q, even_p, even_q;
    __asm__ volatile("1: ldr %[p], [%[a]], #4\n"
                     "ldr %[q], [%[b]], #4\n"
                     "uxtb16 %[even_p], %[p]\n"
                     "uxtb16 %[even_q], %[q]\n"
                     "strd %[even_p], %[even_q], [%[wide]], #8\n"
                     "uxtb16 %[p], %[p], ror #8\n"
                     "uxtb16 %[q], %[q], ror #8\n"
                     "strd %[p], %[q], [%[wide]], #8\n"
                     "subs %[depth], #4\n"
                     "bne 1b"
                     : [p] "=&r"(p), [q] "=&r"(q), [even_p] "=&r"(even_p), [even_q] "=&r"(even_q),
                       [a] "+&r"(a), [b] "+&r"(b), [wide] "+&r"(wide), [depth] "+&r"(depth)
                     :
                     : "cc", "memory");
}

/* Runs a step for every 4 of the depth, two to a round. An odd number starts in the middle. */
#define QM_OVER_DEPTH(STEP)                                                                        \
    "tst %[depth], #4\n"                                                                           \
    "bne 2f\n"                                                                                     \
    "1: " STEP "2: " STEP "subs %[depth], #8\n"                                                    \
    "bgt 1b\n"

/* The sums s0 to s3 are those of the first row, and then of the second. */
#define QM_TWO_BY_TWO_HALF(TURN)                                                                   \
    "ldrd %[p], %[q], [%[a]], #8\n"                                                                \
    "sxtb16 %[t], %[u]" TURN "\n"                                                                  \
    "smlad %[s0], %[p], %[t], %[s0]\n"                                                             \
    "smlad %[s2], %[q], %[t], %[s2]\n"                                                             \
    "sxtb16 %[t], %[v]" TURN "\n"                                                                  \
    "smlad %[s1], %[p], %[t], %[s1]\n"                                                             \
    "smlad %[s3], %[q], %[t], %[s3]\n"

#define QM_TWO_BY_TWO                                                                              \
    "ldrd %[u], %[v], [%[w]], #16\n" QM_TWO_BY_TWO_HALF("") QM_TWO_BY_TWO_HALF(", ror #8")

#define QM_ONE_BY_ONE(SUM, WEIGHTS)                                                                \
    "sxtb16 %[t], %[" WEIGHTS "]\n"                                                                \
    "smlad %[" SUM "], %[p], %[t], %[" SUM "]\n"                                                   \
    "sxtb16 %[t], %[" WEIGHTS "], ror #8\n"                                                        \
    "smlad %[" SUM "], %[q], %[t], %[" SUM "]\n"

#define QM_ONE_BY_TWO(FIRST, SECOND)                                                               \
    "ldrd %[u], %[v], [%[w]], #8\n" QM_ONE_BY_ONE(FIRST, "u") QM_ONE_BY_ONE(SECOND, "v")

/* One row is widened as it is read. */
#define QM_ONE_BY_FOUR                                                                             \
    "ldr %[q], [%[a]], #4\n"                                                                       \
    "uxtb16 %[p], %[q]\n"                                                                          \
    "uxtb16 %[q], %[q], ror #8\n" QM_ONE_BY_TWO("s0", "s1") QM_ONE_BY_TWO("s2", "s3")

/* The loops over panels use twelve registers, as a compiler may want a frame pointer and one more
 * for itself. So the start of the rows, their depth, the next sums and the end of those wait on the
 * stack, in that order. */
/* clang-format off */
#define QM_OVER_PANELS(PANEL)                                                                      \
    "strd %[t], %[u], [sp, #-8]!\n"                                                                \
    "strd %[a], %[depth], [sp, #-8]!\n"                                                            \
    "0: " PANEL                                                                                    \
    "cmp %[t], %[u]\n"                                                                             \
    "blo 0b\n"                                                                                     \
    "add sp, #16"

#define QM_PANEL_OPERANDS                                                                          \
    [s0] "=&r"(s0), [s1] "=&r"(s1), [s2] "=&r"(s2), [s3] "=&r"(s3), [p] "=&r"(p), [q] "=&r"(q),    \
    [v] "=&r"(v), [t] "+&r"(sums), [u] "+&r"(end), [a] "+&r"(a), [depth] "+&r"(depth), [w] "+&r"(w)

#define QM_WHOLE_PANEL                                                                             \
    "ldrd %[a], %[depth], [sp]\n"                                                                  \
    "ldrd %[s0], %[s1], [%[w]], #8\n"                                                              \
    "ldrd %[s2], %[s3], [%[w]], #8\n"                                                              \
    QM_OVER_DEPTH(QM_ONE_BY_FOUR)                                                                  \
    "ldrd %[t], %[u], [sp, #8]\n"                                                                  \
    "strd %[s0], %[s1], [%[t]], #8\n"                                                              \
    "strd %[s2], %[s3], [%[t]], #8\n"                                                              \
    "str %[t], [sp, #8]\n"

/* Two columns for two rows. The second row's sums stand QM_BATCH words after the first's. */
#define QM_HALF_PANEL                                                                              \
    "ldrd %[a], %[depth], [sp]\n"                                                                  \
    "ldrd %[s2], %[s3], [%[w]]\n"                                                                  \
    "ldrd %[s0], %[s1], [%[w]], #16\n"                                                             \
    QM_OVER_DEPTH(QM_TWO_BY_TWO)                                                                   \
    "ldrd %[t], %[u], [sp, #8]\n"                                                                  \
    "strd %[s2], %[s3], [%[t], %[next_row]]\n"                                                     \
    "strd %[s0], %[s1], [%[t]], #8\n"                                                              \
    "str %[t], [sp, #8]\n"

/* Each half walks the panel from the top, the second 8 bytes after the first. */
#define QM_BOTH_HALVES                                                                             \
    QM_HALF_PANEL                                                                                  \
    "ldr %[depth], [sp, #4]\n"                                                                     \
    "sub %[w], %[w], %[depth], lsl #2\n"                                                           \
    "sub %[w], #8\n"                                                                               \
    QM_HALF_PANEL                                                                                  \
    "sub %[w], #8\n"
/* clang-format on */

/* Sums whole panels for one row until it reaches `end`, and returns the next panel. */
static inline const void *qm_dot_one_row(const void *a, size_t depth, const void *w, uint32_t *sums,
                                         uint32_t *end)
{
    uint32_t s0, s1, s2, s3, p, q, v;
    __asm__ volatile(QM_OVER_PANELS(QM_WHOLE_PANEL) : QM_PANEL_OPERANDS : : "cc", "memory");
    return w;
}

/* The same for two widened rows. */
static inline const void *qm_dot_two_rows(const void *a, size_t depth, const void *w,
                                          uint32_t *sums, uint32_t *end)
{
    uint32_t s0, s1, s2, s3, p, q, v;
    __asm__ volatile(QM_OVER_PANELS(QM_BOTH_HALVES)
                     : QM_PANEL_OPERANDS
                     : [next_row] "i"(QM_BATCH * sizeof *sums)
                     : "cc", "memory");
    return w;
}

static inline void qm_finish_row_dsp(const qm_gemm *gemm, size_t row, size_t first, size_t count,
                                     const uint32_t *sums, const qm_requant *requant,
                                     qm_shortcut shortcut, size_t channel)
{
    uint8_t *y = (uint8_t *)gemm->c + row * gemm->c_stride + first;
    const size_t done = qm_finish_dsp(sums, count, requant, shortcut, channel + first, y);
    if (done < count)
        qm_finish_row(gemm, row, first + done, count - done, sums + done, requant, channel);
}

/* Gives what qm_gemm_u8_scalar() does for a width and a step of 4. With row sums there is no
 * shortcut. `wide` is aligned, and has 4 * depth bytes; NULL is slower. */
static inline void qm_gemm_u8_dsp(const qm_gemm *gemm, const qm_requant *requant,
                                  qm_shortcut shortcut, size_t channel, void *wide)
{
    uint32_t sums[2 * QM_BATCH];
    for (size_t m = 0; m < gemm->rows; m += wide ? 2 : 1) {
        const uint8_t *a = (const uint8_t *)gemm->a + m * gemm->a_stride;
        const bool two = wide && m + 1 < gemm->rows;
        if (two)
            qm_widen_two_rows(a, a + gemm->a_stride, gemm->depth, wide);
        const void *panel = gemm->panel;
        for (size_t first = 0; first < gemm->columns; first += QM_BATCH) {
            const size_t left = gemm->columns - first, count = left < QM_BATCH ? left : QM_BATCH;
            panel = two ? qm_dot_two_rows(wide, gemm->depth, panel, sums, sums + count)
                        : qm_dot_one_row(a, gemm->depth, panel, sums, sums + count);
            for (size_t row = 0; row <= two; row++)
                qm_finish_row_dsp(gemm, m + row, first, count, sums + row * QM_BATCH, requant,
                                  shortcut, channel);
        }
    }
}

#endif
