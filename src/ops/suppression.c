/* NonMaxSuppression: for each image and class, the best boxes that overlap no better one. */
#include <math.h>
#include <stdlib.h>

#include "ops/families.h"
#include "ops/floats.h"

enum { BOXES, SCORES, MOST_BOXES, OVERLAP_LIMIT, SCORE_LIMIT };

typedef struct {
    float low[2], high[2];
} box;

typedef struct {
    float score;
    size_t index;
} candidate;

typedef struct {
    int64_t image, label, box;
} selection;

typedef struct {
    size_t classes, box_count;
    int64_t most;
    float overlap_limit;
    const float *least_score; /* NULL if any will do */
    box *boxes;               /* of the image at hand */
    candidate *candidates;
    QM_VEC(selection) selected;
} selector;

static box read_box(const float *v, bool centred)
{
    box b;
    for (size_t a = 0; a < 2; a++) {
        b.low[a] = centred ? v[a] - v[2 + a] / 2 : fminf(v[a], v[2 + a]);
        b.high[a] = centred ? v[a] + v[2 + a] / 2 : fmaxf(v[a], v[2 + a]);
    }
    return b;
}

static float area(const box *b)
{
    return (b->high[0] - b->low[0]) * (b->high[1] - b->low[1]);
}

/* Intersection over union. */
static float overlap(const box *p, const box *q)
{
    float shared = 1;
    for (size_t a = 0; a < 2; a++) {
        const float side = QM_MIN(p->high[a], q->high[a]) - QM_MAX(p->low[a], q->low[a]);
        if (side <= 0)
            return 0;
        shared *= side;
    }
    return shared / (area(p) + area(q) - shared);
}

static int best_first(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static bool is_suppressed(const selector *s, size_t first_rival, size_t index)
{
    for (size_t i = first_rival; i < s->selected.count; i++)
        if (overlap(&s->boxes[s->selected.items[i].box], &s->boxes[index]) > s->overlap_limit)
            return true;
    return false;
}

static qm_status select_class(const qm_call *call, selector *s, size_t image, size_t label)
{
    const float *scores = qm_floats_in(call, SCORES) + (image * s->classes + label) * s->box_count;
    size_t count = 0;
    for (size_t i = 0; i < s->box_count; i++)
        if (s->least_score ? scores[i] > *s->least_score : !isnan(scores[i]))
            s->candidates[count++] = (candidate){scores[i], i};
    qsort(s->candidates, count, sizeof *s->candidates, best_first);

    const size_t first = s->selected.count;
    for (size_t i = 0; i < count && (int64_t)(s->selected.count - first) < s->most; i++) {
        const size_t index = s->candidates[i].index;
        if (!is_suppressed(s, first, index) &&
            !QM_PUSH(s->selected, (selection){(int64_t)image, (int64_t)label, (int64_t)index}))
            return QM_NOMEM(call->err);
    }
    return QM_OK;
}

static qm_status prepare(const qm_call *call, selector *s)
{
    const qm_tensor *boxes = call->in[BOXES];
    QM_TRY(qm_require_type(call, BOXES, QM_FLOAT32));
    QM_TRY(qm_require_floats_except(call, QM_INPUT(MOST_BOXES)));
    QM_TRY(qm_require_dims(call, BOXES, QM_DIMS(QM_ANY, QM_ANY, 4)));
    QM_TRY(qm_require_dims(call, SCORES, QM_DIMS(qm_dim(boxes, 0), QM_ANY, qm_dim(boxes, 1))));
    QM_TRY(qm_require_count(call, OVERLAP_LIMIT, 1));
    QM_TRY(qm_require_count(call, SCORE_LIMIT, 1));
    QM_TRY(qm_read_scalar(call, MOST_BOXES, INT64_MIN, &s->most));
    s->classes = qm_dim(call->in[SCORES], 1);
    s->box_count = qm_dim(boxes, 1);
    s->overlap_limit = call->in[OVERLAP_LIMIT] ? *qm_floats_in(call, OVERLAP_LIMIT) : 0;
    s->least_score = qm_floats_in(call, SCORE_LIMIT);
    s->boxes = QM_NEW(call->scratch, box, s->box_count);
    s->candidates = QM_NEW(call->scratch, candidate, s->box_count);
    return s->boxes && s->candidates ? QM_OK : QM_NOMEM(call->err);
}

static qm_status select_all(const qm_call *call, selector *s)
{
    QM_TRY(prepare(call, s));
    const bool centred = qm_attr_int(call->node, "center_point_box", 0) != 0;
    const float *corners = call->in[BOXES]->data;
    for (size_t image = 0; s->box_count > 0 && image < qm_dim(call->in[BOXES], 0); image++) {
        for (size_t i = 0; i < s->box_count; i++, corners += 4)
            s->boxes[i] = read_box(corners, centred);
        for (size_t label = 0; label < s->classes; label++)
            QM_TRY(select_class(call, s, image, label));
    }
    call->out[0].shape = QM_DIMS(s->selected.count, 3);
    QM_TRY(qm_tensor_alloc(call->out, call->err));
    if (s->selected.count > 0)
        memcpy(call->out[0].data, s->selected.items, qm_tensor_bytes(call->out));
    return QM_OK;
}

static qm_status suppress(const qm_call *call)
{
    selector s = {0};
    const qm_status status = select_all(call, &s);
    free(s.selected.items);
    return status;
}

const qm_op qm_suppression_ops[] = {
    QM_OP(NonMaxSuppression, 2, 5, NULL, suppress,
          .index_inputs = QM_INPUT(SCORES) | QM_INPUT(MOST_BOXES) | QM_INPUT(OVERLAP_LIMIT) |
                          QM_INPUT(SCORE_LIMIT),
          .type = qm_type_int64, .rank = qm_rank_two),
    {0},
};
