/* Convolutions and matrix products. */
#include "kernels/layers/products.h"

#include "engine/steps/weights.h"
#include "export/codegen/lower/slide.h"
#include "ops/floats.h"

static const qm_tile tile = {.rows = 1, .columns = QM_QUAD, .lanes = QM_QUAD, .step = QM_QUAD};

typedef struct {
    qm_weights weights; /* whose filters are those of one group */
    size_t groups;
    qm_slide slide;
    qm_pointer x, y;
} layer;

static qm_status read_weights(qm_program *p, const qm_call *call, size_t channels, layer *l)
{
    if (!qm_weights_fit(call, channels))
        return QM_UNSUPPORTED(call,
                              "generated code has no kernel for its types of codes and scales");
    p->macs += (uint64_t)qm_tensor_count(call->out) / channels *
               qm_tensor_count(qm_product_of(call).weight);
    return qm_weights_read(&p->plan, &(qm_group){.call = call}, channels, &l->weights);
}

static const char *spell_output_stage(qm_program *p, const layer *l)
{
    static const char *const shortcuts[] = {[QM_NO_SHORTCUT] = "QM_NO_SHORTCUT",
                                            [QM_TWO_SHIFTS] = "QM_TWO_SHIFTS",
                                            [QM_LONG_SHIFT] = "QM_LONG_SHIFT",
                                            [QM_ONE_FACTOR] = "QM_ONE_FACTOR"};
    const qm_weights *weights = &l->weights;
    const size_t channels = l->groups * weights->filters.count;
    const qm_shortcut shortcut =
        weights->zero_points ? QM_NO_SHORTCUT : qm_shortcut_for(&weights->requant, channels);
    return qm_format_text(p, ".requant = &%s, .shortcut = %s",
                          qm_add_requant(p, &weights->requant, channels), shortcuts[shortcut]);
}

static const char *add_panels(qm_program *p, const layer *l)
{
    qm_filters filters = l->weights.filters;
    const size_t bytes = qm_panel_bytes(&filters, tile);
    const size_t panels = l->groups * qm_divide_up(filters.count, tile.columns);
    uint8_t *packed = qm_program_alloc(p, panels, bytes), *panel = packed;
    for (size_t group = 0; packed && group < l->groups; group++) {
        for (size_t first = 0; first < filters.count; first += tile.columns, panel += bytes)
            qm_pack_panel(&filters, first, tile, panel);
        filters.weights =
            (const uint8_t *)filters.weights + filters.count * filters.channels * filters.taps;
        if (filters.bias)
            filters.bias = (const int32_t *)filters.bias + filters.count;
    }
    return qm_add_array(p, "weights",
                        (qm_array){.dtype = QM_INT8,
                                   .data = packed,
                                   .count = panels * bytes,
                                   .row = tile.columns * qm_packed_depth(&filters, tile)});
}

static bool is_one_to_one(const qm_slide_axis *axis)
{
    return axis->kernel == 1 && axis->stride == 1 && axis->in == axis->out && axis->pad == 0;
}

static const char *add_convolution(qm_program *p, const layer *l, const char *matrix)
{
    const qm_array zero_points = {.dtype = QM_INT32,
                                  .data = l->weights.zero_points,
                                  .count = l->groups * l->weights.filters.count};
    const char *rest = "";
    if (zero_points.data)
        rest =
            qm_format_text(p, ", .zero_points = %s", qm_add_array(p, "zero_points", zero_points));
    return qm_add_record(p, "layer", "qm_convolution",
                         qm_format_text(p, "\n.slide = {%s},\n.groups = %zu, .matrix = &%s%s",
                                        qm_spell_slide(p, &l->slide, "    "), l->groups, matrix,
                                        rest));
}

static void emit_layer(qm_program *p, const layer *l)
{
    const qm_filters *filters = &l->weights.filters;
    const qm_matrix sizes = {filters->count, .depth = qm_packed_depth(filters, tile)};
    const char *panels = add_panels(p, l);
    const char *matrix =
        qm_add_record(p, "matrix", "qm_matrix",
                      qm_format_text(p, "\n.filters = %zu, .depth = %zu, .panels = %s,\n%s",
                                     sizes.filters, sizes.depth, panels, spell_output_stage(p, l)));
    const size_t pixels = qm_output_pixels(&l->slide);
    qm_statement statement = {.result = l->y, .reads = {l->x}};
    if (is_one_to_one(&l->slide.rows) && is_one_to_one(&l->slide.columns) && l->groups == 1 &&
        sizes.depth == filters->channels && !l->weights.zero_points) {
        statement.text = qm_format_text(p, "qm_dense(&%s, %zu, $a, $y, $s, $n);", matrix, pixels);
        statement.ample_bytes = pixels > 1 ? qm_wide_bytes(&sizes) : 0;
    } else {
        statement.text =
            qm_format_text(p, "qm_convolve(&%s, $a, $y, $s, $n);", add_convolution(p, l, matrix));
        statement.scratch_bytes = sizes.depth;
        statement.ample_bytes = pixels > 1 ? qm_convolution_bytes(&sizes) : 0;
    }
    qm_add_statement(p, statement);
}

static const char *add_tap_offsets(qm_program *p, const qm_slide *slide, size_t taps)
{
    int32_t *offsets = qm_program_alloc(p, 2 * taps, sizeof *offsets);
    /* A window that is larger than the input never lies inside it. */
    const bool fits = (slide->rows.kernel - 1) * slide->rows.dilation < slide->rows.in &&
                      (slide->columns.kernel - 1) * slide->columns.dilation < slide->columns.in;
    for (size_t tap = 0; offsets && tap < taps; tap++) {
        const int32_t row = (int32_t)tap / slide->columns.kernel * slide->rows.dilation;
        const int32_t column = (int32_t)tap % slide->columns.kernel * slide->columns.dilation;
        offsets[tap] = fits ? (int32_t)qm_pixel_at(slide, 0, row, column) : 0;
        offsets[taps + tap] = (int32_t)(tap * slide->channels);
    }
    return qm_add_array(
        p, "offsets",
        (qm_array){.c_type = "size_t", .dtype = QM_INT32, .data = offsets, .count = 2 * taps});
}

static void emit_depthwise(qm_program *p, layer *l)
{
    const qm_block block = {QM_QUAD, QM_BLOCK_BYTES};
    qm_filters *filters = &l->weights.filters;
    filters->count = l->groups;
    l->groups = 1;
    const size_t bytes = qm_depthwise_bytes(filters, block);
    void *packed = qm_program_alloc(p, bytes, 1);
    if (packed)
        qm_pack_depthwise(filters, block, packed);
    const char *blocks = qm_add_array(
        p, "weights",
        (qm_array){
            .dtype = QM_INT8, .data = packed, .count = bytes, .row = QM_QUAD * filters->taps});
    const char *offsets = add_tap_offsets(p, &l->slide, filters->taps);
    const char *name =
        qm_add_record(p, "layer", "qm_depthwise_layer",
                      qm_format_text(p, "\n.slide = {%s},\n.offsets = %s, .blocks = %s,\n%s",
                                     qm_spell_slide(p, &l->slide, "    "), offsets, blocks,
                                     spell_output_stage(p, l)));
    qm_add_statement(
        p, (qm_statement){.text = qm_format_text(p, "qm_depthwise(&%s, $a, $y, $s);", name),
                          .result = l->y,
                          .reads = {l->x},
                          .scratch_bytes = filters->taps * filters->count});
}

qm_status qm_emit_convolution(qm_program *p, const qm_call *call)
{
    const bool transposed = qm_node_is(call->node, "qmill.QConvTranspose");
    const size_t channels = qm_dim(call->out, 1);
    layer l = {.groups = (size_t)qm_attr_int(call->node, "group", 1)};
    qm_window window;
    QM_TRY((transposed ? qm_window_of_transposed : qm_window_of)(call, qm_product_of(call).weight,
                                                                 &window));
    QM_TRY(qm_slide_of(call, &window, transposed, &l.slide));
    QM_TRY(read_weights(p, call, channels, &l));
    qm_filters *filters = &l.weights.filters;
    filters->count = channels / l.groups;
    filters->channels = window.channels / l.groups;
    filters->taps = window.taps;
    filters->filter_stride = window.taps * (transposed ? 1 : filters->channels);
    filters->channel_stride = window.taps * (transposed ? filters->count : 1);
    l.slide.padding = (uint8_t)filters->input_zero_point;
    l.x = qm_fetch_images(p, call, &l.slide);
    l.y = qm_new_output(p, true);
    if (filters->count == 1 && filters->channels == 1 && !transposed && !l.weights.zero_points)
        emit_depthwise(p, &l);
    else
        emit_layer(p, &l);
    return QM_OK;
}

/* Each row is an image of one pixel. */
qm_status qm_emit_product(qm_program *p, const qm_call *call)
{
    const qm_tensor *weight = qm_product_of(call).weight;
    if (weight->shape.rank < 2 || qm_shape_span(&weight->shape, 0, weight->shape.rank - 2) != 1 ||
        qm_attr_int(call->node, "transA", 0))
        return QM_UNSUPPORTED(call, "generated code multiplies only rows by one matrix");
    const size_t depth = qm_dim(call->in[0], -1), columns = qm_dim(call->out, -1);
    const bool transposed = qm_attr_int(call->node, "transB", 0) != 0;
    const qm_slide_axis point = {.in = 1, .out = 1, .kernel = 1, .stride = 1, .dilation = 1};
    layer l = {.groups = 1,
               .slide = {qm_tensor_count(call->in[0]) / depth, depth, point, .columns = point}};
    QM_TRY(read_weights(p, call, columns, &l));
    qm_filters *filters = &l.weights.filters;
    filters->count = columns;
    filters->channels = depth;
    filters->taps = 1;
    filters->filter_stride = transposed ? depth : 1;
    filters->channel_stride = transposed ? 1 : columns;
    l.slide.padding = (uint8_t)filters->input_zero_point;
    l.x = qm_with_lead(qm_fetch(p, qm_input_operand(p, 0), false), qm_slide_lead(call, &l.slide));
    l.y = qm_new_output(p, false);
    emit_layer(p, &l);
    return QM_OK;
}
