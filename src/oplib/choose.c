/* Choosing a scale and a zero point. Each step has the precision that it has in ExecuTorch, because
 * the zero point often falls on a tie. */
#include "kernels/selection.h"
#include "oplib/check.h"
#include "oplib/tensors.h"

enum { TILE = 512 };

static const float smallest_scale = 6.1e-5F;
static const double scale_of_nothing = 0.1;

typedef struct {
    const qm_tensor *input, *scale_out, *zero_point_out;
    size_t rows, length; /* each row of the input gets its own parameters */
    int32_t min, max;
} choice;

static double magnitude(double value)
{
    return value < 0 ? -value : value;
}

/* Widens the range if its scale would be too small. */
static double scale_for(qm_bounds *range, int64_t steps)
{
    const double scale = ((double)range->max - range->min) / (double)steps;
    if ((float)scale <= QM_LARGEST_NON_DIVISOR)
        return scale_of_nothing;
    if (scale >= smallest_scale)
        return scale;
    if (range->min == 0) {
        range->max = smallest_scale * (float)steps;
    } else if (range->max == 0) {
        range->min = -smallest_scale * (float)steps;
    } else {
        const float growth = smallest_scale / (float)scale;
        range->min *= growth;
        range->max *= growth;
    }
    return smallest_scale;
}

/* Pins one end of the range to its code. */
static int64_t zero_point_for(qm_bounds range, double scale, int32_t min, int32_t max)
{
    const double low = range.min / scale, high = range.max / scale;
    const bool from_low = magnitude(min) - magnitude(low) < magnitude(max) - magnitude(high);
    const double exact = from_low ? min - low : max - high;
    if (exact < min || exact > max)
        return exact < min ? min : max;
    const double no_fraction_bits = 0x1.8p52, shifted = (float)exact + no_fraction_bits;
    return qm_clamp((int64_t)(shifted - no_fraction_bits), min, max);
}

static qm_bounds range_of(qm_range_fn *widen_range, qm_reals input, size_t first, size_t count)
{
    qm_bounds range = {0, 0};
    if (input.type == QM_REAL_F32 && count > 0) {
        widen_range(count, (const float *)input.data + first, &range);
        return range;
    }
    qm_to_floats_fn *to_floats = qm_to_floats_for(qm_isa_best());
    for (size_t done = 0; done < count; done += TILE) {
        float tile[TILE];
        const size_t part = count - done < TILE ? count - done : TILE;
        to_floats(part, qm_reals_from(input, first + done), tile);
        widen_range(part, tile, &range);
    }
    return range;
}

static qm_status choose(const qm_checker *check, const choice *c)
{
    qm_range_fn *widen_range = qm_kernels_for(qm_isa_best()).range;
    double *scales = c->scale_out->data;
    int64_t *zero_points = c->zero_point_out->data;
    for (size_t row = 0; row < c->rows; row++) {
        qm_bounds range = range_of(widen_range, qm_reals_of(c->input), row * c->length, c->length);
        if (!qm_require_at(check, qm_is_finite(range.min) && qm_is_finite(range.max), "input",
                           c->rows > 1 ? row : QM_WHOLE,
                           "holds an infinity, which no scale covers"))
            return QM_ERR_ARGUMENT;
        scales[row] = scale_for(&range, (int64_t)c->max - c->min);
        zero_points[row] = zero_point_for(range, scales[row], c->min, c->max);
    }
    return QM_OK;
}

static bool check_tensors(qm_checker *check, const qm_tensor *input, const qm_tensor *scale_out,
                          const qm_tensor *zero_point_out)
{
    return qm_require_output(check, "scale_out", scale_out, 1 << QM_FLOAT64) &&
           qm_require_output(check, "zero_point_out", zero_point_out, 1 << QM_INT64) &&
           qm_require_input(check, "input", input, QM_SHORT_REALS);
}

#if QM_HAS(choose_qparams)
qm_status qm_ops_choose_qparams(const qm_tensor *input, int64_t quant_min, int64_t quant_max,
                                const qm_tensor *scale_out, const qm_tensor *zero_point_out,
                                qm_error *err)
{
    qm_checker check = {.op = "choose_qparams", .err = err};
    const char *ends = "quant_min and quant_max", *single = "must have one element";
    if (!check_tensors(&check, input, scale_out, zero_point_out) ||
        !qm_require(&check, qm_elements_in(scale_out) == 1, "scale_out", single) ||
        !qm_require(&check, qm_elements_in(zero_point_out) == 1, "zero_point_out", single) ||
        !qm_require_range(&check, ends, quant_min, quant_max, QM_CODE_S32) ||
        !qm_require(&check, quant_min != quant_max, ends, "must differ"))
        return QM_ERR_ARGUMENT;
    return choose(&check, &(choice){input, scale_out, zero_point_out, .rows = 1,
                                    .length = qm_elements_in(input), .min = (int32_t)quant_min,
                                    .max = (int32_t)quant_max});
}
#endif

static bool check_per_token(const qm_checker *check, const char *name, const qm_tensor *out,
                            const qm_tensor *input)
{
    const int last = input->shape.rank - 1;
    return qm_require(check, qm_starts_as(out, input, last, 1) && out->shape.dims[last] == 1, name,
                      "must have the shape of input, with 1 as its last dimension");
}

#if QM_HAS(choose_qparams_per_token_asymmetric)
qm_status qm_ops_choose_qparams_per_token_asymmetric(const qm_tensor *input,
                                                     const qm_tensor *scale_out,
                                                     const qm_tensor *zero_point_out, qm_error *err)
{
    qm_checker check = {.op = "choose_qparams_per_token_asymmetric", .err = err};
    if (!check_tensors(&check, input, scale_out, zero_point_out) ||
        !qm_require(&check, input->shape.rank > 0, "input", "must have an axis") ||
        !check_per_token(&check, "scale_out", scale_out, input) ||
        !check_per_token(&check, "zero_point_out", zero_point_out, input))
        return QM_ERR_ARGUMENT;
    const size_t length = (size_t)input->shape.dims[input->shape.rank - 1];
    return choose(&check,
                  &(choice){input, scale_out, zero_point_out, .rows = qm_elements_in(scale_out),
                            .length = length, .min = INT8_MIN, .max = INT8_MAX});
}
#endif
