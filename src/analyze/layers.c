#include "analyze/layers.h"

#include <stdlib.h>

#include "analyze/noise.h"
#include "kernels/kernels.h"
#include "ops/layer.h"
#include "quant/equalize.h"
#include "quant/saturation.h"
#include "quant/smooth.h"

/* One channel of an equalized tensor. The model does not say its factor, so that is fitted. */
typedef struct {
    double wanted, both, got; /* sums of products */
} fit;

typedef enum { AS_IT_WAS, ALONG_AXIS_1, ALONG_LAST_AXIS } rescaling;

typedef struct qm_layer_pair {
    const char *name;
    qm_affine affine;
    qm_bounds counted; /* what is clipped beyond these is no error, since no reader would notice */
    qm_tensor kept;    /* the float model's, on the current sample */
    bool kept_channels_last, measured;
    rescaling rescaled;
    qm_noise noise;
    fit *fits; /* instead of `noise`, if it is equalized */
    size_t fit_count;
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
    const int64_t code =
        codes->dtype == QM_UINT8 ? ((const uint8_t *)codes->data)[i] : qm_tensor_int(codes, i);
    return qm_decode((int32_t)code, p->affine);
}

static void add_plain(pair *p, const qm_tensor *codes, size_t count)
{
    const float *wanted = p->kept.data;
    qm_noise noise = p->noise;
    for (size_t i = 0; i < count; i++)
        qm_noise_add(&noise, QM_MIN(QM_MAX(wanted[i], p->counted.min), p->counted.max),
                     decode(p, codes, i));
    p->noise = noise;
}

static void add_equalized(pair *p, const qm_tensor *codes, size_t count, bool channels_last)
{
    const float *wanted = p->kept.data;
    const size_t run = qm_channel_run(&codes->shape, p->rescaled == ALONG_LAST_AXIS, channels_last);
    for (size_t i = 0, c = 0; i < count; c = c + 1 < p->fit_count ? c + 1 : 0) {
        fit *f = &p->fits[c];
        for (const size_t end = i + run; i < end; i++) {
            const double x = wanted[i], y = decode(p, codes, i);
            if (y > p->counted.min || x > 0)
                *f = (fit){f->wanted + x * x, f->both + x * y, f->got + y * y};
        }
    }
}

static qm_noise total_noise(const pair *p)
{
    qm_noise total = p->noise;
    for (const fit *f = p->fits; f && f < p->fits + p->fit_count; f++) {
        total.signal += f->wanted;
        total.noise += fmax(f->wanted - (f->both > 0 ? f->both * f->both / f->got : 0), 0);
    }
    return total;
}

static qm_status measure(void *user, const qm_value *value, const qm_tensor *codes,
                         bool channels_last, qm_error *err)
{
    qm_layer_meter *meter = user;
    pair *p = meter->by_quantized[value->id];
    if (!p->kept.data || !qm_shape_equal(&p->kept.shape, &codes->shape))
        return QM_OK;
    if (codes->shape.rank > 2 && p->kept_channels_last != channels_last)
        QM_TRY(flip_layout(p, err));
    if (p->rescaled && !p->fits && codes->shape.rank >= 2) {
        p->fit_count =
            (size_t)codes->shape.dims[p->rescaled == ALONG_AXIS_1 ? 1 : codes->shape.rank - 1];
        if (!(p->fits = QM_NEW(&meter->arena, fit, p->fit_count)))
            return QM_NOMEM(err);
    }
    const size_t count = qm_real_elements(meter->sample, codes);
    if (p->fits)
        add_equalized(p, codes, count, channels_last);
    else
        add_plain(p, codes, count);
    p->measured = true;
    return QM_OK;
}

/* NULL unless the main graph still computes, or takes, a value of this name. */
static const qm_value *find_live(const qm_module *module, const char *name)
{
    const qm_value *value = qm_map_get(&module->names, name);
    return value && value->graph == module->graph &&
                   (value->producer || value->kind == QM_VALUE_INPUT)
               ? value
               : NULL;
}

/* The value that was equalized or smoothed to become `name`. */
static const qm_value *find_unscaled(const qm_module *original, const char *name, qm_arena *arena,
                                     rescaling *how)
{
    const char *suffix = strrchr(name, '_');
    if (!suffix || !(qm_same(suffix, QM_EQUALIZED_SUFFIX) || qm_same(suffix, QM_SMOOTHED_SUFFIX)))
        return NULL;
    const char *stem = qm_arena_printf(arena, "%.*s", (int)(suffix - name), name);
    const qm_value *found = stem ? find_live(original, stem) : NULL;
    if (found)
        *how = qm_same(suffix, QM_EQUALIZED_SUFFIX) ? ALONG_AXIS_1 : ALONG_LAST_AXIS;
    return found;
}

/* qmill leaves a tensor's name on the far side of its conversions; other tools on the near side. */
static const qm_value *find_original(const qm_module *original, const qm_node *encoder,
                                     qm_arena *arena, rescaling *rescaled)
{
    QM_EACH_USE (use, encoder->outputs[0]) {
        if (!qm_node_is(use->node, "DequantizeLinear"))
            continue;
        const char *name = use->node->outputs[0]->name;
        const qm_value *found = find_live(original, name);
        if (!found)
            found = find_unscaled(original, name, arena, rescaled);
        if (found)
            return found;
    }
    const char *name = qm_node_input(encoder, 0)->name;
    const qm_value *found = find_live(original, name);
    return found ? found : find_unscaled(original, name, arena, rescaled);
}

static qm_bounds counted_range(const qm_value *value, qm_affine affine, qm_dtype dtype)
{
    const qm_saturation saturation = qm_saturation_of(value, INFINITY);
    const qm_format format = qm_format_of(dtype);
    const qm_bounds coded = {qm_decode(format.min, affine), qm_decode(format.max, affine)};
    qm_bounds bounds = saturation.bounds;
    /* With an addend, where saturation starts differs from element to element. */
    if (isfinite(bounds.min))
        bounds.min = saturation.addend ? coded.min : fminf(bounds.min, coded.min);
    if (isfinite(bounds.max))
        bounds.max = saturation.addend ? coded.max : fmaxf(bounds.max, coded.max);
    return bounds;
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
        qm_affine affine;
        if (!qm_node_is(node, "QuantizeLinear") || !qm_node_input(node, 0) || !node->output_count ||
            !node->outputs[0] || !qm_tensor_affine(node, &affine))
            continue;
        rescaling rescaled = AS_IT_WAS;
        const qm_value *wanted = find_original(original, node, arena, &rescaled),
                       *codes = find_live(quantized, node->outputs[0]->name);
        if (!wanted || !codes || !qm_dtype_is_float(wanted->tensor.dtype) || kept[wanted->id] ||
            qm_dtype_is_float(codes->tensor.dtype))
            continue;
        /* The engine may have shifted the codes to another type. */
        const qm_value *zero_point = qm_node_input(node, 2);
        const qm_dtype stored = zero_point ? zero_point->tensor.dtype
                                           : (qm_dtype)qm_attr_int(node, "output_dtype", QM_UINT8);
        affine.zero_point += qm_format_of(codes->tensor.dtype).min - qm_format_of(stored).min;
        pair *p = meter->by_original[wanted->id] = meter->by_quantized[codes->id] =
            &meter->pairs[meter->count++];
        *p = (pair){.name = wanted->name,
                    .affine = affine,
                    .rescaled = rescaled,
                    .counted = counted_range(wanted, affine, codes->tensor.dtype)};
        kept[wanted->id] = measured[codes->id] = true;
    }
    return QM_OK;
}

qm_status qm_layer_meter_report(const qm_layer_meter *meter, qm_comparison *out, qm_arena *arena,
                                qm_error *err)
{
    const qm_layer_report **list = QM_NEW(arena, const qm_layer_report *, meter->count);
    if (!list)
        return QM_NOMEM(err);
    out->layers = list;
    out->html = "";
    for (size_t i = 0; i < meter->count; i++) {
        const pair *p = &meter->pairs[i];
        const qm_noise noise = total_noise(p);
        if (!p->measured)
            continue;
        const qm_tensor_report *tensor = qm_noise_report(&noise, p->name, arena);
        qm_layer_report *layer = QM_NEW(arena, qm_layer_report, 1);
        if (!tensor || !layer)
            return QM_NOMEM(err);
        *layer =
            (qm_layer_report){tensor->name, tensor->sqnr_db, "", "", NAN, NAN, NAN, NAN, NAN, NAN};
        list[out->layer_count++] = layer;
    }
    return QM_OK;
}

void qm_layer_meter_free(qm_layer_meter *meter)
{
    for (size_t i = 0; i < meter->count; i++)
        free(meter->pairs[i].kept.data);
    qm_arena_free(&meter->arena);
}
