/* Kernels between reals and integer codes of any width, in ExecuTorch's arithmetic. It multiplies
 * by the reciprocal of the scale, where that of kernels.h divides as ONNX does.
 *
 * The rules of kernels.h hold here too. Every form gives the same bits, but for those of a NaN.
 * Each kernel is chosen by itself, so that a program links only those that it calls. */
#ifndef QM_KERNELS_CODING_H
#define QM_KERNELS_CODING_H

#include "kernels/kernels.h"
#include "kernels/reals.h"

typedef enum {
    QM_CODE_U8,
    QM_CODE_S8,
    QM_CODE_U16,
    QM_CODE_S16,
    QM_CODE_S32,
    QM_CODE_S64
} qm_code_type;

/* The zero point of codes of 8 or 16 bits lies within this of zero, so that its distance from any
 * code is exact in float32. */
enum { QM_NARROW_ZERO_POINT_LIMIT = 1 << 23 };

typedef struct {
    qm_code_type type;
    bool per_column;      /* otherwise each row has a factor and a zero point */
    const float *factors; /* scales for reading codes, and their reciprocals for writing them */
    const int32_t *zero_points;
    int32_t min, max; /* for writing; they fit the type */
} qm_coding;

/* The part of an input, and of an output that does not overlap it, on which a kernel works. */
typedef struct {
    size_t rows, columns, stride; /* the stride counts elements */
    bool uncached;                /* a hint that the whole output is too large for the caches */
} qm_region;

/* q = clamp(round(x * factor) + zero point), with ties to even. The product is rounded to float32
 * once, for a float64 too, and counts as zero if it is NaN. */
typedef void qm_to_codes_fn(const qm_region *region, qm_reals x, void *q, const qm_coding *coding);
/* y = float32(q - zero point) * factor. */
typedef void qm_from_codes_fn(const qm_region *region, const void *q, const qm_coding *coding,
                              void *y, qm_real_type y_type);
/* Reads a and b, adds them in float32 and writes y, which may be either. Each is one row. The
 * codings are theirs in that order; they have one type, and none is per column. */
typedef void qm_add_codes_fn(size_t count, const void *a, const void *b, void *y,
                             const qm_coding codings[3]);
typedef void qm_to_floats_fn(size_t count, qm_reals x, float *y);

/* Each needs qm_isa_available(isa). */
qm_to_codes_fn *qm_to_codes_for(qm_isa isa);
qm_from_codes_fn *qm_from_codes_for(qm_isa isa);
qm_add_codes_fn *qm_add_codes_for(qm_isa isa);
qm_to_floats_fn *qm_to_floats_for(qm_isa isa);

static inline size_t qm_code_size(qm_code_type type)
{
    return type <= QM_CODE_S8 ? 1 : type <= QM_CODE_S16 ? 2 : type == QM_CODE_S32 ? 4 : 8;
}

/* float32(code - zero_point), without overflow. */
static inline float qm_wide_steps(int64_t code, int32_t zero_point)
{
    if (code >= zero_point)
        return (float)((uint64_t)code - (uint64_t)zero_point);
    return -(float)((uint64_t)zero_point - (uint64_t)code);
}

#endif
