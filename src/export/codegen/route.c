/* Seen as rows, the places often have the form start[row] + offset[column]. The shortest such rows
 * are the innermost loop, and their starts are the places for the loops around it. */
#include "export/codegen/route.h"

#include "kernels/layers/moves.h"

enum { MOST_LOOPS = 32 }; /* each has two rounds or more, and the count fits 31 bits */

typedef struct {
    qm_loop loops[MOST_LOOPS]; /* the innermost first */
    size_t depth;
    size_t size; /* of an element */
} nest;

/* The first element with the lowest place. No offset from it is negative. */
static size_t find_anchor(const int32_t *places, size_t count)
{
    size_t anchor = 0;
    for (size_t i = 0; i < count; i++)
        if (places[i] && (!places[anchor] || places[i] < places[anchor]))
            anchor = i;
    return anchor;
}

static bool rows_are_alike(const int32_t *places, size_t count, size_t length, size_t anchor)
{
    const int32_t *model = places + anchor / length * length;
    for (const int32_t *row = places; row < places + count; row += length) {
        const int32_t start = row[anchor % length];
        for (size_t i = 0; i < length; i++)
            if (row[i] != (start && model[i] ? start + (model[i] - places[anchor]) : 0))
                return false;
    }
    return true;
}

static bool is_even(const int32_t *row, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (!row[i] || row[1] < row[0] || row[i] - row[0] != (int64_t)i * (row[1] - row[0]))
            return false;
    return true;
}

static void add_loop(qm_program *p, nest *n, const int32_t *row, size_t length, int32_t lowest)
{
    qm_loop loop = {.count = length}, *inner = n->depth ? &n->loops[n->depth - 1] : NULL;
    if (is_even(row, length)) {
        loop.stride = (size_t)(row[1] - row[0]) * n->size;
    } else {
        int32_t *offsets = qm_program_alloc(p, length, sizeof *offsets);
        for (size_t i = 0; offsets && i < length; i++)
            offsets[i] = row[i] ? (row[i] - lowest) * (int32_t)n->size : -1;
        loop.offsets = offsets;
    }
    if (inner && !inner->offsets && !loop.offsets && loop.stride == inner->stride * inner->count)
        inner->count *= length;
    else
        n->loops[n->depth++] = loop;
}

static void find_loops(qm_program *p, nest *n, int32_t *places, size_t count)
{
    while (count > 1) {
        const size_t anchor = find_anchor(places, count);
        size_t length = 2;
        while (count % length != 0 || !rows_are_alike(places, count, length, anchor))
            length++;
        add_loop(p, n, places + anchor / length * length, length, places[anchor]);
        count /= length;
        for (size_t row = 0; row < count; row++)
            places[row] = places[row * length + anchor % length];
    }
}

static const char *spell_loop(qm_program *p, const qm_loop *loop)
{
    if (!loop->offsets)
        return qm_format_text(p, "{.count = %zu, .stride = %zu}", loop->count, loop->stride);
    const qm_array offsets = {.dtype = QM_INT32, .data = loop->offsets, .count = loop->count};
    return qm_format_text(p, "{.count = %zu, .offsets = %s}", loop->count,
                          qm_add_array(p, "offsets", offsets));
}

const char *qm_add_route(qm_program *p, const qm_tensor *tensor, const int32_t *places,
                         const void *padding, size_t *skipped)
{
    const size_t count = qm_tensor_count(tensor);
    nest n = {.size = qm_dtype_size(tensor->dtype)};
    int32_t *starts = qm_program_alloc(p, count, sizeof *starts);
    *skipped = 0;
    if (!starts)
        return "";
    find_loops(p, &n, memcpy(starts, places, count * sizeof *starts), count);
    *skipped = (size_t)starts[0] - 1;

    /* An innermost loop over neighbours is one copy. */
    const size_t first = n.depth > 1 && !n.loops[0].offsets && n.loops[0].stride == n.size;
    const char *loops = "", *fill = "";
    for (size_t i = n.depth; i-- > first;)
        loops = qm_format_text(p, "%s\n%s,", loops, spell_loop(p, &n.loops[i]));
    loops = qm_add_record_list(p, "loops", "qm_loop", loops);
    if (padding) {
        const qm_array element = {.dtype = tensor->dtype, .data = padding, .count = 1};
        fill = qm_format_text(p, ", .padding = %s, .size = %zu",
                              qm_add_array(p, "padding", element), n.size);
    }
    return qm_add_record(p, "route", "qm_route",
                         qm_format_text(p, "\n.loops = %s, .depth = %zu, .run = %zu%s", loops,
                                        n.depth - first, (first ? n.loops[0].count : 1) * n.size,
                                        fill));
}
