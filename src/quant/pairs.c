#include "quant/pairs.h"

#include <float.h>
#include <math.h>

/* Rounding adds up to one step to a sum, so it must start within 127. */
static void cover_pair(float first, float second, const qm_format *format, qm_bounds *range)
{
    const float share = (float)format->max / INT8_MAX;
    range->max = QM_MAX(range->max, QM_MIN(fabsf(first + second), FLT_MAX) * share);
}

void qm_cover_row_pairs(const float *row, size_t count, const qm_format *format, qm_bounds *range)
{
    for (size_t i = 0; i + 1 < count; i += 2)
        cover_pair(row[i], row[i + 1], format, range);
}

static int inputs_axis_of(const qm_layer *layer)
{
    return layer->axis == 0 ? 1 : layer->axis - 1;
}

qm_pairing qm_pairing_of(const qm_layer *layer)
{
    const int64_t inputs = layer->shape.dims[inputs_axis_of(layer)];
    if (qm_node_is(layer->node, "ConvTranspose") ||
        (qm_node_is(layer->node, "Conv") && inputs == 1 &&
         qm_attr_int(layer->node, "group", 1) == (int64_t)layer->channels))
        return QM_PAIRS_NOWHERE;
    return inputs % 2 ? QM_PAIRS_ANYWHERE : QM_PAIRS_FROM_EVEN;
}

void qm_cover_pairs(const qm_layer *layer, const qm_format *format, qm_bounds *ranges, size_t count)
{
    const int inputs_axis = inputs_axis_of(layer);
    const size_t inputs = (size_t)layer->shape.dims[inputs_axis];
    const size_t run = qm_shape_span(&layer->shape, inputs_axis + 1, layer->shape.rank);
    const qm_pairing pairing = qm_pairing_of(layer);
    const bool is_conv = qm_node_is(layer->node, "Conv"), odd = pairing == QM_PAIRS_ANYWHERE;
    if (pairing == QM_PAIRS_NOWHERE)
        return;
    for (size_t row = 0; row < layer->count / run; row += odd ? 1 : 2) {
        const bool wraps = row % inputs == inputs - 1; /* to the first channel of the next tap */
        if (wraps && !is_conv)
            continue;
        const float *first = (const float *)layer->weight->tensor.data + row * run;
        const float *second = wraps ? first - (inputs - 1) * run + 1 : first + run;
        qm_bounds *range = &ranges[layer->axis == 0 ? row / inputs % count : 0];
        for (size_t i = 0; i < run - wraps; i++, range += layer->axis != 0 && count > 1)
            cover_pair(first[i], second[i], format, range);
    }
}
