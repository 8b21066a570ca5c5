/* The bilinear Resize. */
#include "kernels/layers/resize.h"

#include <math.h>

#include "export/codegen/lower/lower.h"
#include "ops/resize.h"

typedef struct {
    size_t count;
    const char *places; /* in C */
    float *weights;
    int32_t *whole_weights; /* the same for the integer kernel; NULL if it cannot take them */
} axis_taps;

static bool make_whole(const float *weights, size_t count, int32_t *whole)
{
    const int32_t one = 1 << QM_BLEND_BITS;
    for (size_t i = 0; i < count; i++) {
        const float steps = ldexpf(weights[i], QM_BLEND_BITS);
        if (!(weights[i] >= 0 && weights[i] <= 1) || steps != floorf(steps))
            return false;
        whole[i] = (int32_t)steps;
        if (i % 2 == 1 && whole[i - 1] + whole[i] != one)
            return false;
    }
    return true;
}

static qm_status find_taps(qm_program *p, const qm_call *call, const qm_resize *resize, int axis,
                           size_t stride, axis_taps *out)
{
    const size_t count = 2 * resize->axes[axis].out;
    qm_call scratched = *call;
    scratched.scratch = &p->plan.arena;
    const qm_tap *taps;
    QM_TRY(qm_resize_linear_taps(&scratched, resize, &resize->axes[axis], &taps));
    int32_t *places = qm_program_alloc(p, count, sizeof *places);
    int32_t *whole = qm_program_alloc(p, count, sizeof *whole);
    float *weights = qm_program_alloc(p, count, sizeof *weights);
    if (!places || !whole || !weights)
        return QM_NOMEM(call->err);
    for (size_t i = 0; i < count; i++) {
        places[i] = (int32_t)(taps[i].index * stride);
        weights[i] = taps[i].weight;
    }
    const qm_array array = {.dtype = QM_INT32, .data = places, .count = count};
    *out = (axis_taps){count, qm_add_array(p, "taps", array), weights,
                       make_whole(weights, count, whole) ? whole : NULL};
    return QM_OK;
}

static const char *add_weights(qm_program *p, const axis_taps *taps, bool whole)
{
    const void *data = whole ? (const void *)taps->whole_weights : taps->weights;
    return qm_add_array(
        p, "shares",
        (qm_array){.dtype = whole ? QM_INT32 : QM_FLOAT32, .data = data, .count = taps->count});
}

static const char *spell_call(qm_program *p, const char *stretch, const axis_taps *rows,
                              const axis_taps *columns, bool on_codes)
{
    const bool whole = on_codes && rows->whole_weights && columns->whole_weights;
    const char *down = add_weights(p, rows, whole), *across = add_weights(p, columns, whole);
    if (whole)
        return qm_format_text(p, "qm_interpolate_in_integers(&%s, %s, %s, $a, $y);", stretch, down,
                              across);
    qm_use_floats(p);
    return qm_format_text(p, "qm_interpolate(&%s, %s, %s, %s, $a, $y);", stretch, down, across,
                          on_codes ? "true" : "false");
}

qm_status qm_emit_resize(qm_program *p, const qm_call *call)
{
    const qm_tensor *x = call->in[0];
    qm_resize resize;
    QM_TRY(qm_resize_read(call, &resize));
    if (!qm_resize_is_plain_linear(call->node) || resize.rank != 4 || x->dtype == QM_INT8 ||
        !qm_resize_keeps(&resize.axes[0]) || !qm_resize_keeps(&resize.axes[1]))
        return QM_UNSUPPORTED(call, "generated code resizes only by the nearest element, or images "
                                    "bilinearly");
    const qm_pointer read = qm_fetch(p, qm_input_operand(p, 0), true);
    const size_t channels = qm_dim(x, 1);
    axis_taps rows, columns;
    QM_TRY(find_taps(p, call, &resize, 2, qm_dim(x, 3) * channels, &rows));
    QM_TRY(find_taps(p, call, &resize, 3, channels, &columns));
    const char *stretch = qm_add_record(
        p, "stretch", "qm_stretch",
        qm_format_text(p,
                       "\n.images = %zu, .image_size = %zu, .channels = %zu, .rows = %zu, "
                       ".columns = %zu,\n.row_taps = %s, .column_taps = %s",
                       qm_dim(x, 0), qm_shape_span(&x->shape, 1, 4), channels, resize.axes[2].out,
                       resize.axes[3].out, rows.places, columns.places));
    const char *text = spell_call(p, stretch, &rows, &columns, x->dtype == QM_UINT8);
    qm_add_statement(
        p, (qm_statement){.text = text, .result = qm_new_output(p, true), .reads = {read}});
    return QM_OK;
}
