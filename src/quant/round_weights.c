#include "quant/round_weights.h"

#include <math.h>

#include "quant/balance.h"
#include "quant/bias_correction.h"
#include "quant/pairs.h"

typedef struct {
    const qm_rounding_job *job;
    const qm_layer *layer;
    const qm_config *config;
    size_t count;      /* of the maps */
    qm_bounds *ranges; /* for each map */
    float *floors;     /* likewise: the least scale at which the bias and the sums fit */
    qm_affine *maps;
    float *rounded;      /* the weights */
    double *bias, *sums; /* by channel */
} rounder;

static bool has_guided_weights(const rounder *r)
{
    return r->job->guide && r->job->guide->curvatures;
}

static void find_ranges(const rounder *r)
{
    const qm_layer *layer = r->layer;
    if (has_guided_weights(r)) {
        qm_guide_ranges(r->job->guide, r->ranges, r->count);
        return;
    }
    qm_range_fn *widen =
        qm_kernels_for(layer->run < QM_CACHE_LINE ? QM_ISA_SCALAR : qm_isa_best()).range;
    for (size_t start = 0; start < layer->count; start += layer->run)
        widen(layer->run, (const float *)layer->weight->tensor.data + start,
              &r->ranges[start / layer->run % r->count]);
    if (r->config->weight.safe_pairs)
        qm_cover_pairs(layer, &r->config->weight, r->ranges, r->count);
}

/* A channel's scale also sets the unit of its bias. Half of the bias's range is left for its
 * correction and, in 32 bits, for the sum of products. A float bias between bytes gets that room
 * too, since runtimes round it to an int32 by themselves. */
static void make_room_for_bias(const rounder *r)
{
    const qm_config *config = r->config;
    const bool may_be_rounded = config->bias.dtype == QM_FLOAT32 &&
                                qm_is_byte_code(config->input.dtype) &&
                                qm_is_byte_code(config->weight.dtype);
    const qm_format format = may_be_rounded ? qm_format_of(QM_INT32) : config->bias;
    const double largest = (fmin(format.max, -(double)format.min) + 1) / 2;
    for (size_t c = 0; format.dtype == QM_INT32 && c < r->layer->channels; c++)
        r->floors[c % r->count] =
            fmaxf(r->floors[c % r->count],
                  (float)(fabs(r->job->bias[c]) / r->job->input.scale / largest));
}

/* The map for `count` channels from `first` on. Weights that are all zero get the scale that their
 * bias needs. */
static qm_affine choose_map(const rounder *r, size_t first, size_t count)
{
    const qm_format *format = &r->config->weight;
    qm_bounds range = {0};
    float least = 0;
    for (size_t i = first; i < first + count; i++) {
        range = (qm_bounds){fminf(range.min, r->ranges[i].min), fmaxf(range.max, r->ranges[i].max)};
        least = fmaxf(least, r->floors[i]);
    }
    qm_affine map = qm_affine_for_range(format, range.min, range.max);
    if (map.scale < least || (range.min == range.max && isnormal(least)))
        map.scale = qm_legal_scale(format, least);
    return map;
}

static void choose_maps(const rounder *r)
{
    const qm_node *node = r->layer->node;
    const size_t groups = r->config->weight.per_group && qm_node_is(node, "Conv")
                              ? (size_t)qm_attr_int(node, "group", 1)
                              : 1;
    const size_t sharers = groups > 1 && r->count % groups == 0 ? r->count / groups : 1;
    for (size_t i = 0; i < r->count; i++) {
        r->maps[i] = i % sharers ? r->maps[i - 1] : choose_map(r, i, sharers);
        qm_store_double(QM_FLOAT32, r->job->scales.data, i, r->maps[i].scale);
        qm_store_double(r->config->weight.dtype, r->job->zero_points.data, i,
                        r->maps[i].zero_point);
    }
}

/* The usual case, in loops that vectorize. */
static void round_bytes(const float *exact, size_t count, qm_affine map, qm_format format,
                        float *rounded)
{
    for (size_t i = 0; i < count; i++)
        rounded[i] = qm_decode(qm_encode(exact[i], map, &format), map);
}

static void store_bytes(const float *restrict rounded, size_t count, qm_affine map,
                        uint8_t *restrict codes)
{
    for (size_t i = 0; i < count; i++)
        codes[i] = (uint8_t)(qm_round_even(rounded[i] / map.scale) + map.zero_point);
}

static void round_run(const rounder *r, size_t at, qm_affine map, size_t taps)
{
    const qm_format *format = &r->config->weight;
    const qm_rounding rounding = r->job->unit->placement.arithmetic.rounding;
    const bool usual = qm_is_byte_code(format->dtype) && rounding == QM_ROUND_HALF_EVEN;
    const float *exact = r->layer->weight->tensor.data;
    const size_t run = r->layer->run;
    if (usual)
        round_bytes(exact + at, run, map, *format, r->rounded + at);
    for (size_t i = at; !usual && i < at + run; i++)
        r->rounded[i] =
            (float)(qm_code_for(exact[i], map, format, rounding) - map.zero_point) * map.scale;
    for (size_t i = at; taps > 1 && i < at + run; i += taps)
        qm_balance_kernel(exact + i, taps, map, format, r->rounded + i);
}

static void store_run(const rounder *r, size_t at, qm_affine map)
{
    const qm_format *format = &r->config->weight;
    const qm_rounding rounding = r->job->unit->placement.arithmetic.rounding;
    const size_t run = r->layer->run;
    if (qm_is_byte_code(format->dtype))
        store_bytes(r->rounded + at, run, map, (uint8_t *)r->job->codes.data + at);
    for (size_t i = at; !qm_is_byte_code(format->dtype) && i < at + run; i++)
        qm_store_double(format->dtype, r->job->codes.data, i,
                        qm_code_for(r->rounded[i], map, format, rounding));
}

static void round_all(const rounder *r)
{
    const qm_layer *layer = r->layer;
    const bool balances = r->job->means->count > 0 && qm_node_is(layer->node, "Conv") &&
                          !qm_dtype_is_float(r->config->weight.dtype);
    const size_t taps = balances ? qm_shape_span(&layer->shape, 2, layer->shape.rank) : 1;
    choose_maps(r);
    if (has_guided_weights(r))
        qm_guide_round(r->job->guide, r->maps, r->count, r->rounded);
    for (size_t at = 0, i = 0; at < layer->count;
         at += layer->run, i = i + 1 < r->count ? i + 1 : 0) {
        if (!has_guided_weights(r))
            round_run(r, at, r->maps[i], taps);
        store_run(r, at, r->maps[i]);
    }
    memcpy(r->bias, r->job->bias, layer->channels * sizeof *r->bias);
    if (r->job->guide)
        qm_guide_bias(r->job->guide, r->rounded, r->bias);
    else
        qm_correct_bias(layer, r->job->means, r->rounded, r->bias);
}

void qm_widest_sums(const qm_layer *layer, const qm_tensor *codes, const qm_tensor *zero_points,
                    qm_bounds input_steps, const double *bias, double *widest)
{
    for (int sign = 1; sign >= -1; sign -= 2) {
        double *sums = sign > 0 ? widest : widest + layer->channels;
        for (size_t c = 0; c < layer->channels; c++)
            sums[c] = sign * bias[c];
        for (size_t i = 0; i < layer->count; i++) {
            const size_t c = qm_layer_channel(layer, i);
            const double zero =
                zero_points ? qm_tensor_double(zero_points, c % qm_tensor_count(zero_points)) : 0;
            const double weight = sign * (qm_tensor_double(codes, i) - zero);
            sums[c] += weight * (weight > 0 ? input_steps.max : input_steps.min);
        }
    }
    for (size_t c = 0; c < layer->channels; c++)
        widest[c] = fmax(widest[c], widest[layer->channels + c]);
}

/* Raises the floors of the channels whose bias or sums overflow, and says whether there are any. */
static bool overflows(const rounder *r)
{
    const qm_config *config = r->config;
    const qm_affine input = r->job->input;
    const size_t channels = r->layer->channels;
    const bool has_codes = config->bias.dtype == QM_INT32;
    double *bias = r->sums + 2 * channels;
    bool any = false;
    for (size_t c = 0; c < channels; c++)
        bias[c] = has_codes
                      ? qm_round_significant(
                            r->bias[c] / (input.scale * r->maps[c % r->count].scale), &config->bias)
                      : 0;
    if (config->accumulator_bits)
        qm_widest_sums(r->layer, &r->job->codes, &r->job->zero_points,
                       (qm_bounds){(float)(config->input.min - input.zero_point),
                                   (float)(config->input.max - input.zero_point)},
                       bias, r->sums);
    for (size_t c = 0; c < channels; c++) {
        double excess =
            bias[c] == 0 ? 0 : bias[c] / (bias[c] > 0 ? config->bias.max : config->bias.min);
        if (config->accumulator_bits)
            excess = fmax(excess, r->sums[c] / (ldexp(1, config->accumulator_bits - 1) - 1));
        if (excess > 1)
            r->floors[c % r->count] = fmaxf(r->floors[c % r->count], r->maps[c % r->count].scale *
                                                                         (float)fmax(excess, 1.02));
        any |= excess > 1;
    }
    return any;
}

static qm_status round_to_fit(const qm_rounding_job *job, qm_arena *scratch, qm_error *err)
{
    enum { MOST_TRIES = 32 };
    const qm_layer *layer = &job->unit->layer;
    const size_t count = qm_tensor_count(&job->scales);
    const rounder r = {job,
                       layer,
                       &job->unit->config,
                       count,
                       QM_NEW(scratch, qm_bounds, count),
                       QM_NEW(scratch, float, count),
                       QM_NEW(scratch, qm_affine, count),
                       job->rounded,
                       QM_NEW(scratch, double, layer->channels),
                       QM_NEW(scratch, double, 3 * layer->channels)};
    if (!r.ranges || !r.floors || !r.maps || !r.bias || !r.sums)
        return QM_NOMEM(err);
    find_ranges(&r);
    make_room_for_bias(&r);
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        round_all(&r);
        if (!overflows(&r)) {
            memcpy(job->bias, r.bias, layer->channels * sizeof *r.bias);
            return QM_OK;
        }
    }
    return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                   "its bias or its sums overflow at every scale that the target allows; a recipe "
                   "can leave it in float");
}

qm_status qm_round_weights(const qm_rounding_job *job, qm_error *err)
{
    qm_arena scratch = {0};
    const qm_status status = round_to_fit(job, &scratch, err);
    qm_arena_free(&scratch);
    return status;
}
