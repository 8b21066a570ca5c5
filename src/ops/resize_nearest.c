/* Resize by copying: each axis has a table of the input index that each output index takes. */
#include <math.h>

#include "ops/resize.h"

enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };

static const size_t outside = SIZE_MAX;

typedef struct {
    const size_t *sources; /* byte offsets within a slab of the input, or `outside` */
    size_t count, slab;    /* outputs along the axis, and the bytes in each */
} level;

/* The trailing axes that stay as they are have no level: they are copied as one block. */
typedef struct {
    level levels[QM_MAX_RANK];
    int depth;
    size_t element;
    const void *extrapolated;
} copier;

static float round_position(size_t rounding, float at)
{
    const float below = floorf(at), part = at - below;
    const bool up[] = {[PREFER_FLOOR] = part > 0.5F,
                       [PREFER_CEIL] = part >= 0.5F,
                       [FLOOR] = false,
                       [CEIL] = part > 0};
    return up[rounding] ? below + 1 : below;
}

static size_t source_index(const qm_resize *resize, const qm_resize_axis *axis, size_t rounding,
                           size_t index)
{
    float at;
    if (qm_resize_keeps(axis))
        return index;
    if (!qm_resize_locate(resize, axis, index, &at))
        return outside;
    const size_t nearest = (size_t)fmaxf(round_position(rounding, at), 0);
    return QM_MIN(nearest, axis->in - 1);
}

static qm_status plan(const qm_call *call, const qm_resize *resize, copier *c)
{
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil"};
    size_t rounding;
    QM_TRY(qm_attr_choice(call, "nearest_mode", roundings, QM_COUNT(roundings), &rounding));
    for (int a = 0; a < c->depth; a++) {
        const qm_resize_axis *axis = &resize->axes[a];
        const size_t stride = qm_around_axis(call->in[0], a).inner * c->element;
        size_t *sources = QM_NEW(call->scratch, size_t, axis->out);
        if (!sources)
            return QM_NOMEM(call->err);
        for (size_t i = 0; i < axis->out; i++) {
            const size_t index = source_index(resize, axis, rounding, i);
            sources[i] = index == outside ? outside : index * stride;
        }
        c->levels[a] = (level){sources, axis->out, qm_around_axis(call->out, a).inner * c->element};
    }
    return QM_OK;
}

static void extrapolate(const copier *c, uint8_t *to, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += c->element)
        memcpy(to + at, c->extrapolated, c->element);
}

/* Inlined for a constant `slab`, each copy is a single move. */
static inline void copy_row(const copier *c, level row, size_t slab, const uint8_t *from,
                            uint8_t *to)
{
    for (size_t i = 0; i < row.count; i++, to += slab) {
        if (row.sources[i] == outside)
            extrapolate(c, to, slab);
        else
            memcpy(to, from + row.sources[i], slab);
    }
}

static void copy_last_level(const copier *c, const uint8_t *from, uint8_t *to)
{
    const level row = c->levels[c->depth - 1];
    if (row.slab == 1)
        copy_row(c, row, 1, from, to);
    else if (row.slab == sizeof(float))
        copy_row(c, row, sizeof(float), from, to);
    else
        copy_row(c, row, row.slab, from, to);
}

static void copy_level(const copier *c, int axis, const uint8_t *from, uint8_t *to)
{
    if (axis == c->depth - 1) {
        copy_last_level(c, from, to);
        return;
    }
    const level *l = &c->levels[axis];
    for (size_t i = 0; i < l->count; i++, to += l->slab) {
        if (i > 0 && l->sources[i] == l->sources[i - 1])
            memcpy(to, to - l->slab, l->slab);
        else if (l->sources[i] == outside)
            extrapolate(c, to, l->slab);
        else
            copy_level(c, axis + 1, from + l->sources[i], to);
    }
}

qm_status qm_resize_nearest(const qm_call *call, const qm_resize *resize)
{
    const qm_tensor *x = call->in[0];
    copier c = {.depth = resize->rank, .element = qm_dtype_size(x->dtype)};
    while (c.depth > 0 && qm_resize_keeps(&resize->axes[c.depth - 1]))
        c.depth--;
    const float extrapolated = qm_attr_float(call->node, "extrapolation_value", 0);
    void *stored = qm_arena_alloc(call->scratch, 1, c.element);
    if (!stored)
        return QM_NOMEM(call->err);
    qm_resize_narrow(x->dtype, stored, &extrapolated, 1);
    c.extrapolated = stored;
    QM_TRY(plan(call, resize, &c));
    if (c.depth == 0)
        memcpy(call->out[0].data, x->data, qm_tensor_bytes(x));
    else
        copy_level(&c, 0, x->data, call->out[0].data);
    return QM_OK;
}
