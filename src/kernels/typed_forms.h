/* The forms of the kernels of coding.h and mixed.h. */
#ifndef QM_KERNELS_TYPED_FORMS_H
#define QM_KERNELS_TYPED_FORMS_H

#include "kernels/coding.h"
#include "kernels/mixed.h"

qm_to_codes_fn qm_to_codes_scalar, qm_to_codes_avx2;
qm_from_codes_fn qm_from_codes_scalar, qm_from_codes_avx2;
qm_add_codes_fn qm_add_codes_scalar, qm_add_codes_avx2;
qm_to_floats_fn qm_to_floats_scalar, qm_to_floats_avx2;

qm_expand_row_fn qm_expand_row_scalar, qm_expand_row_avx2;
qm_mixed_linear_fn qm_mixed_linear_scalar, qm_mixed_linear_avx2;
qm_mixed_mm_fn qm_mixed_mm_scalar, qm_mixed_mm_avx2;

#endif
