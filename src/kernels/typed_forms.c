#include "kernels/typed_forms.h"

#include "kernels/forms.h"

qm_to_codes_fn *qm_to_codes_for(qm_isa isa)
{
    return QM_FORM(isa, qm_to_codes_scalar, qm_to_codes_avx2);
}

qm_from_codes_fn *qm_from_codes_for(qm_isa isa)
{
    return QM_FORM(isa, qm_from_codes_scalar, qm_from_codes_avx2);
}

qm_add_codes_fn *qm_add_codes_for(qm_isa isa)
{
    return QM_FORM(isa, qm_add_codes_scalar, qm_add_codes_avx2);
}

qm_to_floats_fn *qm_to_floats_for(qm_isa isa)
{
    return QM_FORM(isa, qm_to_floats_scalar, qm_to_floats_avx2);
}

qm_expand_row_fn *qm_expand_row_for(qm_isa isa)
{
    return QM_FORM(isa, qm_expand_row_scalar, qm_expand_row_avx2);
}

qm_mixed_linear_fn *qm_mixed_linear_for(qm_isa isa)
{
    return QM_FORM(isa, qm_mixed_linear_scalar, qm_mixed_linear_avx2);
}

qm_mixed_mm_fn *qm_mixed_mm_for(qm_isa isa)
{
    return QM_FORM(isa, qm_mixed_mm_scalar, qm_mixed_mm_avx2);
}
