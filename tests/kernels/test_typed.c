/* The kernels of coding.h and mixed.h. They are timed on float32 and bytes. */
#include <math.h>

#include "kernels/coding.h"
#include "kernels/harness.h"
#include "kernels/mixed.h"

/* They have no forms to emulate. */
static qm_isa isa_of(const trial *t)
{
    return qm_isa_available(t->isa) ? t->isa : qm_isa_best();
}

static qm_real_type draw_real_type(trial *t, qm_real_type last)
{
    return draw_rarely(t, 2) ? (qm_real_type)draw_size(t, 0, last, 0) : QM_REAL_F32;
}

static qm_code_type draw_code_type(trial *t)
{
    return (qm_code_type)draw_size(t, 0, draw_rarely(t, 2) ? QM_CODE_S64 : QM_CODE_S8, QM_CODE_S8);
}

static qm_reals draw_reals(trial *t, qm_real_type type, size_t count, float reach)
{
    void *data = guarded(t, count * qm_real_size(type));
    for (size_t i = 0; i < count; i++)
        qm_store_real(data, type, i, random_float(&t->random, -reach, reach));
    return (qm_reals){data, type};
}

/* Ordinary values with ties among them, or else any bits at all. */
static qm_reals draw_awkward_reals(trial *t, size_t count)
{
    static const float awkward[] = {NAN, INFINITY, -INFINITY, 0x1p31F, -0x1p32F, 0.5F, 1.5F, -2.5F};
    const qm_real_type type = draw_real_type(t, QM_REAL_F64);
    const qm_reals x = draw_reals(t, type, count, 300);
    uint8_t *bytes = (uint8_t *)x.data;
    for (size_t i = 0; i < count; i++)
        if (draw_rarely(t, 4))
            qm_store_real(bytes, type, i, awkward[draw_size(t, 0, QM_COUNT(awkward) - 1, 0)]);
    for (size_t i = 0; t->extreme && i < count * qm_real_size(type); i++)
        bytes[i] = (uint8_t)random_int(&t->random, 0, UINT8_MAX);
    return x;
}

static qm_coding draw_coding(trial *t, qm_code_type type, size_t parameters)
{
    const bool wide = type >= QM_CODE_S32, is_signed = type != QM_CODE_U8 && type != QM_CODE_U16;
    const int32_t top = wide ? INT32_MAX : (1 << (8 * qm_code_size(type) - is_signed)) - 1;
    const int32_t far = !t->extreme ? 100 : wide ? INT32_MAX : QM_NARROW_ZERO_POINT_LIMIT;
    const bool ties = draw_rarely(t, 3), narrowed = draw_rarely(t, 3);
    const float *factors = draw_floats(t, parameters, ties ? 1 : 0.01F, ties ? 1 : 9);
    const int32_t *zero_points = draw_ints(t, parameters, -far, far);
    const int32_t min = narrowed ? 3 : is_signed ? -top - 1 : 0;
    return (qm_coding){type, false, factors, zero_points, min, narrowed ? 100 : top};
}

/* Sets *count to the elements that it spans. */
static qm_region draw_region(trial *t, qm_coding *coding, size_t *count)
{
    qm_region region = {.rows = draw_size(t, 1, 3, 2)};
    region.columns = draw_size(t, 1, draw_rarely(t, 4) ? 4000 : 150, 4096);
    if (draw_rarely(t, 3))
        region.columns = qm_round_up(region.columns, 32);
    region.stride = region.columns + (draw_rarely(t, 2) ? draw_size(t, 1, 9, 0) : 0);
    region.uncached = draw_rarely(t, 2);
    const bool per_column = draw_rarely(t, 2);
    *coding = draw_coding(t, draw_code_type(t), per_column ? region.columns : region.rows);
    coding->per_column = per_column;
    *count = (region.rows - 1) * region.stride + region.columns;
    return region;
}

static void to_codes(trial *t)
{
    qm_coding coding;
    size_t count;
    const qm_region region = draw_region(t, &coding, &count);
    const qm_reals x = draw_awkward_reals(t, count);
    void *q = exact_output(t, count * qm_code_size(coding.type));
    MEASURE (t, count)
        qm_to_codes_for(isa_of(t))(&region, x, q, &coding);
}

static void from_codes(trial *t)
{
    qm_coding coding;
    size_t count;
    const qm_region region = draw_region(t, &coding, &count);
    const void *q = draw_bytes(t, count * qm_code_size(coding.type));
    const qm_real_type type = draw_real_type(t, QM_REAL_F64);
    void *y = exact_output(t, count * qm_real_size(type));
    MEASURE (t, count)
        qm_from_codes_for(isa_of(t))(&region, q, &coding, y, type);
}

static void add_codes(trial *t)
{
    const qm_code_type type = draw_code_type(t);
    const size_t count = draw_size(t, 1, 300, 8192), bytes = count * qm_code_size(type);
    qm_coding codings[3];
    for (size_t i = 0; i < QM_COUNT(codings); i++)
        codings[i] = draw_coding(t, type, 1);
    /* Or nearly every sum would saturate. */
    const float factor = type == QM_CODE_S64 ? 0x1p-36F : 0.1F;
    codings[2].factors = &factor;
    const void *a = draw_bytes(t, bytes), *b = draw_bytes(t, bytes);
    void *y = exact_output(t, bytes);
    MEASURE (t, count)
        qm_add_codes_for(isa_of(t))(count, a, b, y, codings);
}

static void to_floats(trial *t)
{
    const size_t count = draw_size(t, 1, 300, 8192);
    const qm_reals x = draw_awkward_reals(t, count);
    float *y = exact_output(t, count * sizeof *y);
    MEASURE (t, count)
        qm_to_floats_for(isa_of(t))(count, x, y);
}

/* Its scales are at most 1 in size. */
static qm_weight_rows draw_weights(trial *t, qm_fields fields, size_t most_bytes, bool plain)
{
    qm_weight_rows w = {.fields = fields, .rows = draw_size(t, 1, 11, 64)};
    w.columns = draw_size(t, 1, most_bytes, 1024) * 8 / qm_field_bits(fields);
    w.group = plain || draw_rarely(t, 4) ? w.columns : draw_size(t, 1, 40, 128);
    w.groups = (w.columns + w.group - 1) / w.group;
    w.bytes = draw_bytes(t, w.rows * qm_row_size(&w));
    w.scales = draw_reals(t, draw_real_type(t, QM_REAL_BF16), w.rows * w.groups, 1);
    if (!plain && draw_rarely(t, 2))
        w.zero_points = draw_reals(t, draw_real_type(t, QM_REAL_BF16), w.rows * w.groups, 9);
    return w;
}

static qm_fields draw_fields(trial *t)
{
    return (qm_fields)draw_size(t, 0, QM_FIELDS_2_LOW_FIRST, QM_FIELDS_S8);
}

static void expand_row(trial *t)
{
    const qm_weight_rows w = draw_weights(t, draw_fields(t), 100, false);
    const qm_real_type type = draw_real_type(t, QM_REAL_BF16);
    const size_t row = draw_rarely(t, 2) ? w.rows - 1 : 0;
    void *y = exact_output(t, w.columns * qm_real_size(type));
    MEASURE (t, w.columns)
        qm_expand_row_for(isa_of(t))(&w, row, y, type);
}

static void mixed_linear(trial *t)
{
    const qm_weight_rows w = draw_weights(t, draw_fields(t), 70, false);
    qm_mixed_product product = {.rows = draw_size(t, 1, 22, 1), .y_type = QM_REAL_F32};
    product.x = draw_reals(t, draw_real_type(t, QM_REAL_BF16), product.rows * w.columns, 1);
    product.y = float_output(t, product.rows * w.rows, 1e-4F * (float)w.columns);
    MEASURE (t, product.rows * w.rows * w.columns)
        qm_mixed_linear_for(isa_of(t))(&w, &product);
}

static void mixed_mm(trial *t)
{
    const qm_weight_rows w = draw_weights(t, QM_FIELDS_S8, draw_rarely(t, 4) ? 2500 : 50, true);
    qm_mixed_product product = {.rows = draw_size(t, 1, 3, 1)};
    product.x = draw_reals(t, draw_real_type(t, QM_REAL_BF16), product.rows * w.rows, 1);
    product.y_type = draw_real_type(t, QM_REAL_BF16);
    product.y = exact_output(t, product.rows * w.columns * qm_real_size(product.y_type));
    MEASURE (t, product.rows * w.rows * w.columns)
        qm_mixed_mm_for(isa_of(t))(&w, &product);
}

int main(int argc, char **argv)
{
    static const kernel_case cases[] = {
        {"to_codes", to_codes},   {"from_codes", from_codes}, {"add_codes", add_codes},
        {"to_floats", to_floats}, {"expand_row", expand_row}, {"mixed_linear", mixed_linear},
        {"mixed_mm", mixed_mm},
    };
    return run_kernel_cases(cases, QM_COUNT(cases), argc, argv);
}
