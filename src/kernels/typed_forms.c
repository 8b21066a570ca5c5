#include "kernels/typed_forms.h"

/* Memory bounds most of these kernels, so processors with AVX-512 run the AVX2 forms. */
#ifdef QM_X86_KERNELS
#define FORM(kernel, isa) ((isa) == QM_ISA_SCALAR ? kernel##_scalar : kernel##_avx2)
#else
#define FORM(kernel, isa) ((void)(isa), kernel##_scalar)
#endif

qm_to_codes_fn *qm_to_codes_for(qm_isa isa)
{
    return FORM(qm_to_codes, isa);
}

qm_from_codes_fn *qm_from_codes_for(qm_isa isa)
{
    return FORM(qm_from_codes, isa);
}

qm_add_codes_fn *qm_add_codes_for(qm_isa isa)
{
    return FORM(qm_add_codes, isa);
}

qm_to_floats_fn *qm_to_floats_for(qm_isa isa)
{
    return FORM(qm_to_floats, isa);
}

qm_expand_row_fn *qm_expand_row_for(qm_isa isa)
{
    return FORM(qm_expand_row, isa);
}

qm_mixed_linear_fn *qm_mixed_linear_for(qm_isa isa)
{
    return FORM(qm_mixed_linear, isa);
}

qm_mixed_mm_fn *qm_mixed_mm_for(qm_isa isa)
{
    return FORM(qm_mixed_mm, isa);
}
