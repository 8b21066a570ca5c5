#include "analyze/layers.h"

#include <stdlib.h>

#include "analyze/noise.h"
#include "analyze/pairing.h"
#include "quant/channels.h"

/* One channel of an equalized tensor. The model does not say its factor, so that is fitted. */
typedef struct {
    double wanted, both, got; /* sums of products */
} fit;

typedef struct {
    qm_noise noise;
    fit *fits; /* instead of `noise`, if the tensor is equalized */
} tally;

typedef struct qm_layer_pair {
    qm_counterparts is;
    qm_tensor kept; /* the float model's, on the current sample */
    bool kept_channels_last, measured;
    size_t channels; /* that have a fit */
    tally accumulated, own;
    qm_bounds range;
    uint64_t count, clipped, bins[QM_SHOWN_BINS];
} pair;

static qm_status keep(void *user, const qm_value *value, const qm_tensor *tensor,
                      bool channels_last, qm_error *err)
{
    pair *p = ((qm_layer_meter *)user)->by_original[value->id];
    p->kept_channels_last = channels_last;
    if (!p->kept.data || !qm_shape_equal(&p->kept.shape, &tensor->shape)) {
        free(p->kept.data);
        p->kept = (qm_tensor){QM_FLOAT32, tensor->shape, NULL};
        QM_TRY(qm_tensor_alloc(&p->kept, err));
    }
    qm_convert(QM_FLOAT32, p->kept.data, tensor->dtype, tensor->data, qm_tensor_count(tensor));
    return QM_OK;
}

static qm_status flip_layout(pair *p, qm_error *err)
{
    qm_tensor flipped = p->kept;
    QM_TRY(qm_tensor_alloc(&flipped, err));
    const size_t channels = (size_t)flipped.shape.dims[1],
                 pixels = qm_shape_span(&flipped.shape, 2, flipped.shape.rank);
    const size_t rows = p->kept_channels_last ? pixels : channels,
                 columns = p->kept_channels_last ? channels : pixels;
    for (size_t at = 0; at < qm_tensor_count(&flipped); at += rows * columns)
        qm_transpose(rows, columns, sizeof(float), (float *)p->kept.data + at, columns,
                     (float *)flipped.data + at, rows);
    free(p->kept.data);
    p->kept = flipped;
    p->kept_channels_last = !p->kept_channels_last;
    return QM_OK;
}

static float decode(const pair *p, const qm_tensor *codes, size_t i)
{
    if (codes->dtype == QM_UINT8)
        return qm_decode(((const uint8_t *)codes->data)[i], p->is.affine);
    return (float)(qm_tensor_double(codes, i) - p->is.affine.zero_point) * p->is.affine.scale;
}

static void encode(const pair *p, const qm_tensor *codes, size_t i, float value)
{
    if (codes->dtype == QM_UINT8)
        ((uint8_t *)codes->data)[i] = (uint8_t)qm_encode(value, p->is.affine, &p->is.format);
    else
        qm_store_double(codes->dtype, codes->data, i,
                        qm_code_for(value, p->is.affine, &p->is.format, QM_ROUND_HALF_EVEN));
}

static float counted(const pair *p, float value)
{
    return QM_MIN(QM_MAX(value, p->is.counted.min), p->is.counted.max);
}

static double as_read(const pair *p, float value)
{
    return qm_respond(p->is.response, value);
}

static void add_plain(const pair *p, const qm_tensor *codes, size_t count, qm_noise *sums)
{
    const float *wanted = p->kept.data;
    qm_noise noise = *sums;
    for (size_t i = 0; i < count; i++)
        qm_noise_add(&noise, as_read(p, counted(p, wanted[i])), as_read(p, decode(p, codes, i)));
    *sums = noise;
}

static void add_equalized(const pair *p, const qm_tensor *codes, size_t count, size_t run,
                          fit *fits)
{
    const float *wanted = p->kept.data;
    for (size_t i = 0, c = 0; i < count; c = c + 1 < p->channels ? c + 1 : 0) {
        fit *f = &fits[c];
        for (const size_t end = QM_MIN(i + run, count); i < end; i++) {
            const double x = as_read(p, wanted[i]), y = as_read(p, decode(p, codes, i));
            if (y > p->is.counted.min || x > 0)
                *f = (fit){f->wanted + x * x, f->both + x * y, f->got + y * y};
        }
    }
}

static double decibels_of(const pair *p, const tally *t)
{
    qm_noise total = t->noise;
    for (const fit *f = t->fits; f && f < t->fits + p->channels; f++) {
        total.signal += f->wanted;
        total.noise += fmax(f->wanted - (f->both > 0 ? f->both * f->both / f->got : 0), 0);
    }
    return qm_decibels(total);
}

/* Notes where a value of the float model falls among the codes. */
static void note(pair *p, float value)
{
    const float step = p->is.affine.scale,
                place = (value - p->is.coded.min + step / 2) /
                        (p->is.coded.max - p->is.coded.min + step),
                bin = QM_SIDE_BINS + place * (QM_SHOWN_BINS - 2 * QM_SIDE_BINS);
    p->range = (qm_bounds){QM_MIN(value, p->range.min), QM_MAX(value, p->range.max)};
    p->count++;
    p->clipped +=
        (place < 0 && value > p->is.counted.min) || (place > 1 && value < p->is.counted.max);
    p->bins[bin > 0 ? (size_t)QM_MIN(bin, QM_SHOWN_BINS - 1) : 0] += value != 0;
}

/* Puts the nearest codes to the float model's values in place of what the engine computed. */
static void correct(pair *p, const qm_tensor *codes, size_t real, size_t run)
{
    const float *wanted = p->kept.data;
    const size_t count = qm_tensor_count(codes);
    for (size_t i = 0, c = 0; i < count; c = c + 1 < p->channels ? c + 1 : 0) {
        const fit *f = p->own.fits ? &p->own.fits[c] : NULL;
        const float factor = f && f->wanted > 0 ? (float)(f->both / f->wanted) : 1;
        for (const size_t end = QM_MIN(i + run, count); i < end; i++) {
            const float value = wanted[i] * factor;
            if (i < real && !isnan(value))
                note(p, value);
            encode(p, codes, i, value);
        }
    }
}

static qm_status measure(void *user, const qm_value *value, const qm_tensor *codes,
                         bool channels_last, qm_error *err)
{
    qm_layer_meter *meter = user;
    pair *p = meter->by_quantized[value->id];
    const qm_shape *shape = &codes->shape;
    if (!p->kept.data || !qm_shape_equal(&p->kept.shape, shape))
        return QM_OK;
    if (shape->rank > 2 && p->kept_channels_last != channels_last)
        QM_TRY(flip_layout(p, err));
    const bool has_factors = p->is.rescaled && shape->rank >= 2;
    if (has_factors && !p->own.fits) {
        p->channels = (size_t)shape->dims[p->is.rescaled == QM_ALONG_AXIS_1 ? 1 : shape->rank - 1];
        p->accumulated.fits = QM_NEW(&meter->arena, fit, p->channels + 1);
        p->own.fits = QM_NEW(&meter->arena, fit, p->channels + 1);
        if (!p->accumulated.fits || !p->own.fits)
            return QM_NOMEM(err);
    }
    const size_t real = qm_real_elements(meter->sample, codes),
                 run = has_factors ? qm_channel_run(shape, p->is.rescaled == QM_ALONG_LAST_AXIS,
                                                    channels_last)
                                   : qm_tensor_count(codes);
    tally *t = meter->corrects ? &p->own : &p->accumulated;
    if (has_factors)
        add_equalized(p, codes, real, run, t->fits);
    else
        add_plain(p, codes, real, &t->noise);
    if (meter->corrects)
        correct(p, codes, real, run);
    p->measured |= !meter->corrects;
    return QM_OK;
}

qm_status qm_layer_meter_init(qm_layer_meter *meter, const qm_module *source,
                              const qm_module *original, const qm_module *quantized, qm_error *err)
{
    qm_arena *arena = &meter->arena;
    bool *kept = QM_NEW(arena, bool, original->graph->value_ids),
         *measured = QM_NEW(arena, bool, quantized->graph->value_ids);
    meter->pairs = QM_NEW(arena, pair, source->graph->node_ids);
    meter->by_original = QM_NEW(arena, pair *, original->graph->value_ids);
    meter->by_quantized = QM_NEW(arena, pair *, quantized->graph->value_ids);
    if (!kept || !measured || !meter->pairs || !meter->by_original || !meter->by_quantized)
        return QM_NOMEM(err);
    meter->original = (qm_watcher){kept, keep, meter};
    meter->quantized = (qm_watcher){measured, measure, meter};

    QM_EACH_NODE (node, source->graph) {
        qm_counterparts found;
        QM_TRY(qm_find_counterparts(node, original, quantized, &found, err));
        if (!found.codes || kept[found.original->id])
            continue;
        pair *p = meter->by_original[found.original->id] = meter->by_quantized[found.codes->id] =
            &meter->pairs[meter->count++];
        *p = (pair){found, .range = {INFINITY, -INFINITY}};
        kept[found.original->id] = measured[found.codes->id] = true;
    }
    return QM_OK;
}

static bool add_neighbour(qm_layer_detail *detail, const char **names, const qm_node *node,
                          qm_arena *arena)
{
    if (!node || node->definition->flow == QM_FLOW_MEASURES)
        return true;
    return (names[detail->neighbour_count++] = qm_arena_string(arena, qm_node_label(node))) != NULL;
}

static bool list_neighbours(qm_layer_detail *detail, const qm_value *value, qm_arena *arena)
{
    const qm_node *maker = qm_maker_of(value);
    const size_t inputs = maker ? maker->input_count : 0;
    const char **names = QM_NEW(arena, const char *, inputs + 1 + value->use_count);
    bool fits = (detail->neighbours = names) != NULL;
    for (size_t i = 0; i < inputs; i++)
        if (qm_node_input(maker, i) && qm_op_is_data_input(maker->definition, i))
            fits =
                fits && add_neighbour(detail, names, qm_maker_of(qm_node_input(maker, i)), arena);
    fits = fits && add_neighbour(detail, names, maker, arena);
    QM_EACH_USE (use, value)
        fits = fits && add_neighbour(detail, names, use->node, arena);
    return fits;
}

/* NULL if there is no memory. */
static const qm_layer_detail *describe(const pair *p, qm_arena *arena)
{
    const qm_node *maker = qm_maker_of(p->is.original);
    qm_layer_detail *detail = QM_NEW(arena, qm_layer_detail, 1);
    const qm_layer_report report = {
        .name = qm_arena_string(arena, p->is.original->name),
        .sqnr_db = decibels_of(p, &p->accumulated),
        .node = qm_arena_string(arena, maker ? qm_node_label(maker) : ""),
        .op = qm_arena_string(arena, maker ? maker->op : ""),
        .own_sqnr_db = decibels_of(p, &p->own),
        .clipped = p->count ? 100.0 * (double)p->clipped / (double)p->count : 0,
        .min = p->count ? p->range.min : 0,
        .max = p->count ? p->range.max : 0,
        .low = p->is.coded.min,
        .high = p->is.coded.max};
    if (!detail || !report.name || !report.node || !report.op)
        return NULL;
    detail->report = report;
    detail->counted = p->is.counted;
    memcpy(detail->bins, p->bins, sizeof p->bins);
    return list_neighbours(detail, p->is.original, arena) ? detail : NULL;
}

qm_status qm_layer_meter_report(const qm_layer_meter *meter, qm_comparison *out, qm_arena *arena,
                                qm_error *err)
{
    const qm_layer_report **list = QM_NEW(arena, const qm_layer_report *, meter->count);
    if (!list)
        return QM_NOMEM(err);
    out->layers = list;
    for (const pair *p = meter->pairs; p && p < meter->pairs + meter->count; p++) {
        if (!p->measured)
            continue;
        const qm_layer_detail *detail = describe(p, arena);
        if (!detail)
            return QM_NOMEM(err);
        list[out->layer_count++] = &detail->report;
    }
    return QM_OK;
}

void qm_layer_meter_free(qm_layer_meter *meter)
{
    for (size_t i = 0; i < meter->count; i++)
        free(meter->pairs[i].kept.data);
    qm_arena_free(&meter->arena);
}
