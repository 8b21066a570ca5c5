/* What the integer products on AVX2 share: tiles of 6 rows by 16 columns, and their output. */
#ifndef QM_KERNELS_X86_PRODUCTS_AVX2_H
#define QM_KERNELS_X86_PRODUCTS_AVX2_H

#include "kernels/x86/vec.h"

enum { ROWS = 6, VECTORS = 2, COLUMNS = VECTORS * LANES };

/* In assembly, or GCC computes all the products first and spills the sums. */
INLINE vint dot(vint sum, vint x, vint w)
{
    vint products;
    __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
            : "+x"(sum), "=&x"(products)
            : "x"(x), "x"(w));
    return sum;
}

/* The usual output stage, held in registers: a float factor, for a whole panel. */
typedef struct {
    vfloat scales[VECTORS];
    vcodes codes;
} usual_stage;

INLINE bool is_usual(const qm_requant *requant, size_t columns)
{
    return requant->kind == QM_REQUANT_FLOAT && columns == COLUMNS;
}

INLINE usual_stage load_stage(const qm_requant *requant, size_t channel)
{
    const float *scale = requant->scale + channel;
    return (usual_stage){{_mm256_loadu_ps(scale), _mm256_loadu_ps(scale + LANES)},
                         codes_of(requant->zero_point, requant->min, requant->max)};
}

/* Two rows fill a vector of bytes. */
INLINE void store_two_rows(const vint sums[QUAD], usual_stage stage, void *first, void *second)
{
    vint quad[QUAD];
    UNROLL
    for (size_t v = 0; v < QUAD; v++)
        quad[v] = round_even(_mm256_mul_ps(_mm256_cvtepi32_ps(sums[v]), stage.scales[v % VECTORS]));
    _mm256_storeu2_m128i(second, first, narrow(quad, stage.codes));
}

#endif
