/* The float functions between the matrix products of transformers and recurrent networks.
 *
 * The rules of kernels.h hold here too. They have SIMD forms only. What defines them is the
 * reference operators, and those run where there is no form. */
#ifndef QM_KERNELS_CURVES_H
#define QM_KERNELS_CURVES_H

#include "kernels/kernels.h"

/* `y` may be `x`. */
typedef void qm_curve_fn(size_t count, const float *x, float *y);

/* y = x * matrix, for one row x and a matrix that is not packed. */
typedef void qm_vector_product_fn(size_t depth, size_t columns, const float *x, const float *matrix,
                                  float *y);

typedef struct {
    const float *scale, *bias; /* the bias may be NULL */
    float epsilon;
    bool centred; /* else it divides by the root of the mean square */
} qm_norm;

/* Each row of y is softmax(x * factor + mask). `y` may be `x`. */
typedef struct {
    size_t rows, columns;
    const float *x;
    float *y;
    float factor;
    const float *mask; /* may be NULL */
    size_t mask_stride;
    bool clears_nan; /* then a row that would be NaN is zeros */
    float *peaks; /* if set, it gets the largest of each row, and that row is left divided by it */
} qm_scores;

typedef struct {
    qm_curve_fn *sigmoid, *tanh, *gelu, *tanh_gelu;
    void (*softmax)(const qm_scores *scores);
    void (*normalize)(size_t count, const float *x, float *y, const qm_norm *norm); /* one row */
    qm_vector_product_fn *weigh_rows; /* the matrix is [depth][columns] */
    qm_vector_product_fn *dot_rows;   /* the matrix is [columns][depth] */
} qm_curve_kernels;

/* Needs qm_isa_available(isa). NULL if it has no forms. */
const qm_curve_kernels *qm_curve_kernels_for(qm_isa isa);
extern const qm_curve_kernels qm_curves_avx2, qm_curves_avx512, qm_curves_neon;

#endif
