#include "export/codegen/lower/slide.h"

#include "kernels/layers/products.h"

enum { LONGEST_AXIS = 1 << 28 };

static qm_status narrow_axis(const qm_call *call, const qm_window_axis *axis, bool transposed,
                             qm_slide_axis *out)
{
    const int64_t longest = QM_MAX(qm_window_reach(axis), QM_MAX(axis->stride, axis->dilation));
    if (longest > LONGEST_AXIS || imaxabs(axis->pad_before) > LONGEST_AXIS)
        return QM_UNSUPPORTED(call, "its window is too large for generated code");
    *out = (qm_slide_axis){(int32_t)(transposed ? axis->out : axis->in),
                           (int32_t)(transposed ? axis->in : axis->out),
                           (int32_t)axis->kernel,
                           (int32_t)axis->stride,
                           (int32_t)axis->dilation,
                           (int32_t)axis->pad_before};
    return QM_OK;
}

qm_status qm_slide_of(const qm_call *call, const qm_window *window, bool transposed, qm_slide *out)
{
    if (window->dimensions > 2)
        return QM_UNSUPPORTED(call, "generated code has no windows of three dimensions");
    *out = (qm_slide){window->batch, window->channels, .transposed = transposed};
    QM_TRY(narrow_axis(call, &window->axes[QM_HEIGHT], transposed, &out->rows));
    return narrow_axis(call, &window->axes[QM_WIDTH], transposed, &out->columns);
}

static const char *spell_axis(qm_program *p, const qm_slide_axis *axis)
{
    return qm_format_text(
        p, "{.in = %d, .out = %d, .kernel = %d, .stride = %d, .dilation = %d, .pad = %d}", axis->in,
        axis->out, axis->kernel, axis->stride, axis->dilation, axis->pad);
}

const char *qm_spell_slide(qm_program *p, const qm_slide *slide, const char *indent)
{
    return qm_format_text(
        p, "\n%s.images = %zu, .channels = %zu, .padding = %d,%s\n%s.rows = %s,\n%s.columns = %s",
        indent, slide->images, slide->channels, slide->padding,
        slide->transposed ? " .transposed = true," : "", indent, spell_axis(p, &slide->rows),
        indent, spell_axis(p, &slide->columns));
}

/* The lowest input position that output position `at` reads; past the input if it reads none. */
static int32_t first_source(const qm_slide_axis *axis, bool transposed, int32_t at)
{
    int32_t first = axis->in;
    for (int32_t tap = 0; tap < axis->kernel; tap++) {
        const int32_t source = qm_tap_source(axis, transposed, at, tap);
        first = source >= 0 ? QM_MIN(source, first) : first;
    }
    return first;
}

ptrdiff_t qm_slide_lead(const qm_call *call, const qm_slide *slide)
{
    const size_t pixels = qm_output_pixels(slide), size = qm_dtype_size(call->in[0]->dtype);
    const size_t pixel_bytes = qm_tensor_bytes(call->out) / pixels;
    size_t lowest = qm_tensor_bytes(call->in[0]); /* of the bytes that later pixels read */
    ptrdiff_t lead = 0;
    for (size_t pixel = pixels; pixel-- > 0;) {
        const qm_spot spot = qm_spot_of(slide, pixel);
        const int32_t row = first_source(&slide->rows, slide->transposed, spot.row);
        const int32_t column = first_source(&slide->columns, slide->transposed, spot.column);
        lowest = QM_MIN(lowest, qm_pixel_at(slide, spot.image, row, column) * size);
        const size_t written = QM_MIN(pixel + QM_PIXELS_AT_ONCE, pixels) * pixel_bytes;
        lead = QM_MAX(lead, (ptrdiff_t)written - (ptrdiff_t)lowest);
    }
    return lead;
}

qm_pointer qm_fetch_images(qm_program *p, const qm_call *call, const qm_slide *slide)
{
    return qm_with_lead(qm_fetch(p, qm_input_operand(p, 0), true), qm_slide_lead(call, slide));
}
