/* Maximum and average pools. */
#include "export/codegen/lower/slide.h"

static qm_status read_window(const qm_call *call, qm_window *window, qm_slide *slide)
{
    QM_TRY(qm_window_of(call, NULL, window));
    return qm_slide_of(call, window, false, slide);
}

static bool counts_padding(const qm_call *call)
{
    return qm_attr_int(call->node, "count_include_pad", 0) != 0;
}

static bool spans_input(const qm_slide_axis *axis)
{
    return axis->out == 1 && axis->kernel == axis->in && axis->dilation == 1 && axis->pad == 0;
}

static void add_pool(qm_program *p, const char *kernel, const char *layer, const qm_slide *slide,
                     qm_pointer x)
{
    enum { WIDEST_SIZE = 8 }; /* of a size_t, wherever the code is compiled */
    const size_t taps = (size_t)QM_MIN(slide->rows.kernel, slide->rows.in) *
                        (size_t)QM_MIN(slide->columns.kernel, slide->columns.in);
    const bool whole = spans_input(&slide->rows) && spans_input(&slide->columns);
    qm_add_statement(
        p, (qm_statement){.text = qm_format_text(p, "%s(&%s, $a, $y, $s);", kernel, layer),
                          .result = qm_new_output(p, true),
                          .reads = {x},
                          .scratch_bytes = whole ? 0 : taps * WIDEST_SIZE});
}

static bool may_miss_input(const qm_window_axis *axis)
{
    for (int64_t at = 0; at < axis->out; at++)
        if (qm_count_taps(axis, false, at) == 0)
            return true;
    return false;
}

qm_status qm_emit_max_pool(qm_program *p, const qm_call *call)
{
    const qm_dtype dtype = call->in[0]->dtype;
    qm_window window;
    qm_slide slide;
    QM_TRY(read_window(call, &window, &slide));
    if (dtype != QM_FLOAT32)
        QM_TRY(qm_require_unsigned(call, 0));
    if (dtype == QM_FLOAT32) {
        if (may_miss_input(&window.axes[QM_HEIGHT]) || may_miss_input(&window.axes[QM_WIDTH]))
            return QM_UNSUPPORTED(call, "some of its windows hold nothing but padding");
        qm_use_floats(p);
    }
    const qm_pointer x = qm_fetch_images(p, call, &slide);
    add_pool(p, dtype == QM_FLOAT32 ? "qm_max_pool_floats" : "qm_max_pool",
             qm_add_record(p, "window", "qm_slide", qm_spell_slide(p, &slide, "")), &slide, x);
    return QM_OK;
}

/* The positions along an axis, sorted into kinds by how many taps count there. */
typedef struct {
    size_t taps[UINT8_MAX + 1], count;
    const char *table;
} kinds;

static qm_status find_kinds(qm_program *p, const qm_call *call, const qm_window_axis *axis,
                            kinds *k)
{
    uint8_t *table = qm_program_alloc(p, (size_t)axis->out, 1);
    k->count = 0;
    for (int64_t at = 0; table && at < axis->out; at++) {
        const size_t taps = qm_count_taps(axis, counts_padding(call), at);
        size_t kind = 0;
        while (kind < k->count && k->taps[kind] != taps)
            kind++;
        if (kind == QM_COUNT(k->taps))
            return QM_UNSUPPORTED(call, "its padding is too wide for generated code");
        k->taps[kind] = taps;
        k->count = QM_MAX(k->count, kind + 1);
        table[at] = (uint8_t)kind;
    }
    k->table = qm_add_array(
        p, "kinds", (qm_array){.dtype = QM_UINT8, .data = table, .count = (size_t)axis->out});
    return QM_OK;
}

static qm_status add_requants(qm_program *p, const qm_call *call, const kinds *rows,
                              const kinds *columns, const char **name)
{
    const char *list = "";
    for (size_t i = 0; i < rows->count * columns->count; i++) {
        const size_t taps = rows->taps[i / columns->count] * columns->taps[i % columns->count];
        qm_requant requant;
        QM_TRY(qm_average_requant(call, QM_MAX(taps, 1), &p->plan.arena, &requant));
        list = qm_format_text(p, "%s\n&%s,", list, qm_add_requant(p, &requant, 1));
    }
    *name = qm_add_record_list(p, "requants", "qm_requant *const", list);
    return QM_OK;
}

qm_status qm_emit_average_pool(qm_program *p, const qm_call *call)
{
    qm_window window;
    qm_slide slide;
    kinds rows, columns;
    const char *requants;
    QM_TRY(qm_require_unsigned(call, 0));
    QM_TRY(read_window(call, &window, &slide));
    slide.padding = (uint8_t)qm_call_affine(call, 1, 0).zero_point;
    const qm_pointer x = qm_fetch_images(p, call, &slide);
    QM_TRY(find_kinds(p, call, &window.axes[QM_HEIGHT], &rows));
    QM_TRY(find_kinds(p, call, &window.axes[QM_WIDTH], &columns));
    QM_TRY(add_requants(p, call, &rows, &columns, &requants));
    const char *fields = qm_format_text(p,
                                        "\n.slide = {%s},\n.row_kinds = %s, .column_kinds = %s, "
                                        ".kinds_across = %zu,\n.requants = %s",
                                        qm_spell_slide(p, &slide, "    "), rows.table,
                                        columns.table, columns.count, requants);
    add_pool(p, "qm_average_pool", qm_add_record(p, "layer", "qm_average_layer", fields), &slide,
             x);
    return QM_OK;
}

static const char *add_tap_counts(qm_program *p, const qm_call *call, const qm_window_axis *axis)
{
    int32_t *counts = qm_program_alloc(p, (size_t)axis->out, sizeof *counts);
    for (int64_t at = 0; counts && at < axis->out; at++)
        counts[at] = (int32_t)qm_count_taps(axis, counts_padding(call), at);
    return qm_add_array(p, "taps",
                        (qm_array){.dtype = QM_INT32, .data = counts, .count = (size_t)axis->out});
}

qm_status qm_emit_float_average(qm_program *p, const qm_call *call)
{
    qm_window window;
    qm_slide slide;
    QM_TRY(read_window(call, &window, &slide));
    qm_use_floats(p);
    const qm_pointer x = qm_fetch_images(p, call, &slide);
    const char *rows = add_tap_counts(p, call, &window.axes[QM_HEIGHT]);
    const char *fields = qm_format_text(p, "\n.slide = {%s},\n.row_taps = %s, .column_taps = %s",
                                        qm_spell_slide(p, &slide, "    "), rows,
                                        add_tap_counts(p, call, &window.axes[QM_WIDTH]));
    add_pool(p, "qm_average_pool_floats",
             qm_add_record(p, "layer", "qm_float_average_layer", fields), &slide, x);
    return QM_OK;
}
