#include "data/split.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"

/* Small enough that a piece's activations stay modest, large enough to keep the kernels busy. */
enum { PIECE_BYTES = 2 << 20 };

typedef struct {
    const qm_port *ports;
    const qm_shape *shapes;
    size_t count;
} array_set;

/* The length that all shapes with such an axis give it; QM_UNKNOWN if they differ or none does. */
static int64_t shared_length(const qm_shape *shapes, size_t count, int axis)
{
    int64_t length = QM_UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        if (shapes[i].rank <= axis)
            continue;
        if (length != QM_UNKNOWN && length != shapes[i].dims[axis])
            return QM_UNKNOWN;
        length = shapes[i].dims[axis];
    }
    return length;
}

static size_t rows_along(const qm_shape *shapes, size_t count, int axis)
{
    const int64_t length = shared_length(shapes, count, axis);
    return length == QM_UNKNOWN ? 1 : (size_t)length;
}

size_t qm_sample_rows(const qm_shape *shapes, size_t count)
{
    return rows_along(shapes, count, 0);
}

qm_shape qm_split_part(const qm_split *split, const qm_shape *shape, size_t rows)
{
    qm_shape part = *shape;
    if (part.rank > 0 && split->join == QM_JOIN_STACK)
        memcpy(part.dims, shape->dims + 1, (size_t)--part.rank * sizeof *part.dims);
    else if (part.rank > 0 && split->join == QM_JOIN_BATCH)
        part.dims[0] = (int64_t)rows;
    return part;
}

static bool is_stack(const qm_port *port, const qm_shape *shape)
{
    return port->shape.rank != QM_UNKNOWN && shape->rank == port->shape.rank + 1;
}

static bool has_fixed_batch(const qm_port *port)
{
    return port->shape.rank > 0 && port->shape.dims[0] > 0;
}

/* Array `lead` is a stack or a batch, and so all but the scalars must be as long. */
static qm_status check_lengths(const array_set *set, size_t lead, qm_error *err)
{
    const qm_shape *first = &set->shapes[lead];
    for (size_t i = 0; i < set->count; i++)
        if (set->shapes[i].rank > 0 && set->shapes[i].dims[0] != first->dims[0])
            return QM_FAIL(err, QM_ERR_DATA,
                           "input '%s' takes shape %s, so its data of shape %s is split along the "
                           "first axis, but the data for '%s' has shape %s",
                           set->ports[lead].name, qm_shape_text(&set->ports[lead].shape).text,
                           qm_shape_text(first).text, set->ports[i].name,
                           qm_shape_text(&set->shapes[i]).text);
    if (first->dims[0] == 0)
        return QM_FAIL(err, QM_ERR_DATA, "holds no samples: the data for '%s' has shape %s",
                       set->ports[lead].name, qm_shape_text(first).text);
    return QM_OK;
}

static qm_status check_parts(const array_set *set, const qm_split *split, qm_error *err)
{
    for (size_t i = 0; i < set->count; i++) {
        const qm_port *port = &set->ports[i];
        const qm_shape part = qm_split_part(split, &set->shapes[i], split->rows);
        if (qm_shape_fits(&part, &port->shape))
            continue;
        qm_error_set(err, "input '%s' takes shape %s, but the data has shape %s", port->name,
                     qm_shape_text(&port->shape).text, qm_shape_text(&set->shapes[i]).text);
        if (split->join == QM_JOIN_STACK)
            qm_error_append(err, ", read as a stack of samples of shape %s",
                            qm_shape_text(&part).text);
        return QM_ERR_DATA;
    }
    return QM_OK;
}

static qm_split as_stack(const array_set *set, size_t samples)
{
    const size_t rows = rows_along(set->shapes, set->count, 1);
    return (qm_split){QM_JOIN_STACK, samples, samples * rows, rows, false};
}

static qm_split as_pieces(size_t items, size_t rows, bool pads)
{
    return (qm_split){QM_JOIN_BATCH, qm_divide_up(items, QM_MAX(rows, 1)), items, rows, pads};
}

/* How many rows make a piece of a batch whose size the model leaves open; SIZE_MAX if it does not.
 * Bytes are those of the model's types, so the type of the file does not change the pieces. */
static size_t rows_per_piece(const array_set *set)
{
    if (shared_length(set->shapes, set->count, 0) == QM_UNKNOWN)
        return SIZE_MAX;
    size_t row_bytes = 0;
    for (size_t i = 0; i < set->count; i++) {
        const qm_port *port = &set->ports[i];
        const qm_shape *shape = &set->shapes[i];
        if (shape->rank == 0)
            continue;
        if (port->shape.rank < 1 || port->shape.dims[0] != QM_UNKNOWN)
            return SIZE_MAX;
        row_bytes += qm_shape_span(shape, 1, shape->rank) * qm_dtype_size(port->dtype);
    }
    return row_bytes ? QM_MAX(PIECE_BYTES / row_bytes, 1) : SIZE_MAX;
}

static qm_split as_given(const array_set *set)
{
    const size_t items = qm_sample_rows(set->shapes, set->count);
    const size_t rows = rows_per_piece(set);
    return items > rows ? as_pieces(items, rows, false)
                        : (qm_split){QM_JOIN_NONE, 1, items, items, false};
}

/* Whether the array differs from a fixed batch size in its length. */
static bool needs_pieces(const qm_port *port, const qm_shape *shape)
{
    return has_fixed_batch(port) && shape->rank == port->shape.rank &&
           shape->dims[0] != port->shape.dims[0];
}

/* The first array that passes the test, or the count if none does. */
static size_t find_array(const array_set *set, bool (*test)(const qm_port *, const qm_shape *))
{
    size_t i = 0;
    while (i < set->count && !test(&set->ports[i], &set->shapes[i]))
        i++;
    return i;
}

qm_status qm_split_check_empty(const qm_port *port, const qm_shape *shape, qm_error *err)
{
    enum { MOST_PLACES = 1 << 20 };
    size_t places = 1;
    for (int axis = 0; axis < shape->rank && shape->dims[axis] > 0; axis++)
        places *= (size_t)shape->dims[axis];
    if (qm_shape_count(shape) > 0 || places <= MOST_PLACES)
        return QM_OK;
    return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                   "the data for '%s' has shape %s, with more empty rows than the limit of %d",
                   port->name, qm_shape_text(shape).text, MOST_PLACES);
}

qm_status qm_split_plan(const qm_port *ports, const qm_shape *shapes, size_t count, qm_split *out,
                        qm_error *err)
{
    const array_set set = {ports, shapes, count};
    for (size_t i = 0; i < count; i++)
        QM_TRY(qm_split_check_empty(&ports[i], &shapes[i], err));
    const size_t stack = find_array(&set, is_stack);
    const size_t batch = find_array(&set, needs_pieces);
    if (stack < count) {
        QM_TRY(check_lengths(&set, stack, err));
        *out = as_stack(&set, (size_t)shapes[stack].dims[0]);
    } else if (batch < count) {
        QM_TRY(check_lengths(&set, batch, err));
        *out = as_pieces((size_t)shapes[batch].dims[0], (size_t)ports[batch].shape.dims[0], true);
    } else {
        *out = as_given(&set);
    }
    return check_parts(&set, out, err);
}

void qm_split_by_rows(const qm_port *ports, const qm_shape *shapes, size_t count, qm_split *split)
{
    const array_set set = {ports, shapes, count};
    if (split->join != QM_JOIN_STACK && split->items > 1 && rows_per_piece(&set) != SIZE_MAX)
        *split = as_pieces(split->items, 1, false);
}
