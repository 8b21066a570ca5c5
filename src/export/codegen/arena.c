/* Buffers that are alive together must not meet, but for this: the result of a statement may run
 * into an operand that dies there, if it starts far enough before it. In-place steps are the case
 * of no distance at all.
 *
 * The buffers are placed one by one, each as low as it can go. The order decides how well that
 * does, so a seeded search tries many. */
#include "export/codegen/arena.h"

#include <stdlib.h>

enum { MOST_TRIES = 4000, MOST_WORK = 40 * 1000 * 1000 };

typedef struct {
    const qm_program *p;
    qm_buffer **order, **best;
    const qm_buffer **rivals;
    size_t count;
} planner;

static ptrdiff_t room(const qm_buffer *buffer)
{
    return (ptrdiff_t)qm_round_up(buffer->bytes, QM_ARENA_ALIGNMENT);
}

static bool is_alive(const qm_buffer *buffer, size_t step)
{
    return buffer->home == QM_IN_ARENA && buffer->first <= step && step <= buffer->last;
}

static void note_use(qm_buffer *buffer, size_t step)
{
    if (buffer) {
        buffer->first = QM_MIN(buffer->first, step);
        buffer->last = step;
    }
}

static void find_lifetimes(qm_program *p)
{
    for (size_t i = 0; i < p->buffers.count; i++)
        p->buffers.items[i]->first = SIZE_MAX;
    for (size_t step = 0; step < p->statements.count; step++) {
        const qm_statement *s = &p->statements.items[step];
        note_use(s->result.buffer, step);
        for (size_t i = 0; i < QM_MOST_READS; i++)
            note_use(s->reads[i].buffer, step);
    }
}

/* How far before `upper` the buffer `lower` must start. */
static ptrdiff_t distance(const qm_program *p, const qm_buffer *lower, const qm_buffer *upper)
{
    const qm_statement *s = &p->statements.items[lower->first];
    if (s->result.buffer != lower || upper->last != lower->first)
        return room(lower);
    ptrdiff_t most = -1;
    for (const qm_pointer *read = s->reads; read < s->reads + QM_MOST_READS; read++) {
        if (read->buffer != upper)
            continue;
        const ptrdiff_t start = (ptrdiff_t)(read->start * qm_dtype_size(upper->dtype));
        const ptrdiff_t own = read->may_overlap ? QM_MAX(read->lead - start, 0) : room(lower);
        most = QM_MAX(most, own);
    }
    if (most < 0)
        return room(lower);
    return QM_MIN((ptrdiff_t)qm_round_up((size_t)most, QM_ARENA_ALIGNMENT), room(lower));
}

static ptrdiff_t bytes_alive(const qm_program *p, size_t step)
{
    ptrdiff_t bytes = 0;
    for (size_t i = 0; i < p->buffers.count; i++)
        bytes += is_alive(p->buffers.items[i], step) ? room(p->buffers.items[i]) : 0;
    return bytes;
}

static ptrdiff_t bytes_shared(const qm_program *p, const qm_statement *s)
{
    const qm_buffer *result = s->result.buffer, *read = s->reads[0].buffer;
    if (result->home != QM_IN_ARENA || read->home != QM_IN_ARENA)
        return 0;
    const ptrdiff_t shared = room(result) - distance(p, result, read);
    return QM_MIN(shared, room(read));
}

/* A statement gets its ample scratch unless that takes it past the most that tensors ever need. */
static void add_scratch(qm_program *p)
{
    ptrdiff_t most = 0;
    for (size_t step = 0; step < p->statements.count; step++) {
        const ptrdiff_t alive = bytes_alive(p, step);
        most = QM_MAX(most, alive);
    }
    for (size_t step = 0; step < p->statements.count; step++) {
        qm_statement *s = &p->statements.items[step];
        const ptrdiff_t spare = most - bytes_alive(p, step) + bytes_shared(p, s);
        const size_t bytes =
            QM_MAX(s->scratch_bytes, (ptrdiff_t)s->ample_bytes <= spare ? s->ample_bytes : 0);
        s->scratch = bytes ? qm_add_buffer(p, QM_UINT8, bytes).buffer : NULL;
        if (s->scratch)
            s->scratch->first = s->scratch->last = step;
    }
}

static void place(const planner *plan, size_t index)
{
    qm_buffer *buffer = plan->order[index];
    size_t rivals = 0;
    for (size_t i = 0; i < index; i++)
        if (plan->order[i]->first <= buffer->last && buffer->first <= plan->order[i]->last)
            plan->rivals[rivals++] = plan->order[i];
    ptrdiff_t offset = 0;
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < rivals; i++) {
            const qm_buffer *rival = plan->rivals[i];
            const ptrdiff_t above = (ptrdiff_t)rival->offset + distance(plan->p, rival, buffer);
            if (offset < above &&
                offset + distance(plan->p, buffer, rival) > (ptrdiff_t)rival->offset) {
                offset = above;
                moved = true;
            }
        }
    }
    buffer->offset = (size_t)offset;
}

/* The size of the arena, and where in the order the buffer stands that reaches its end. */
static size_t place_all(const planner *plan, size_t *top)
{
    size_t bytes = 0;
    for (size_t i = 0; i < plan->count; i++) {
        place(plan, i);
        const size_t end = plan->order[i]->offset + (size_t)room(plan->order[i]);
        *top = end > bytes ? i : *top;
        bytes = QM_MAX(bytes, end);
    }
    return bytes;
}

static int compare(size_t a, size_t b)
{
    return (a > b) - (a < b);
}

/* No two buffers are equal in these orders, so every qsort() gives the same. */
static int latest_first(const void *left, const void *right)
{
    const qm_buffer *a = *(qm_buffer *const *)left, *b = *(qm_buffer *const *)right;
    return a->first != b->first ? compare(b->first, a->first) : compare(a->number, b->number);
}

static int largest_first(const void *left, const void *right)
{
    const qm_buffer *a = *(qm_buffer *const *)left, *b = *(qm_buffer *const *)right;
    return a->bytes != b->bytes ? compare(b->bytes, a->bytes) : latest_first(left, right);
}

static void move_in_order(qm_buffer **order, size_t from, size_t to)
{
    qm_buffer *moved = order[from];
    for (; from > to; from--)
        order[from] = order[from - 1];
    for (; from < to; from++)
        order[from] = order[from + 1];
    order[to] = moved;
}

/* Improves on `order`, and leaves the best there. Every other try moves the topmost buffer. */
static size_t search(const planner *plan)
{
    const size_t list_bytes = plan->count * sizeof *plan->order;
    const size_t tries = QM_MIN(MOST_WORK / plan->count / plan->count, MOST_TRIES);
    uint32_t seed = 1;
    size_t top = 0, least = place_all(plan, &top);
    for (size_t i = 0; i < tries; i++) {
        memcpy(plan->best, plan->order, list_bytes);
        const size_t from = i % 2 ? top : qm_next_random(&seed) % plan->count;
        move_in_order(plan->order, from, qm_next_random(&seed) % (i % 2 ? top + 1 : plan->count));
        size_t new_top = 0;
        const size_t bytes = place_all(plan, &new_top);
        if (bytes <= least) {
            least = bytes;
            top = new_top;
        } else {
            memcpy(plan->order, plan->best, list_bytes);
        }
    }
    return least;
}

qm_status qm_plan_arena(qm_program *p)
{
    find_lifetimes(p);
    add_scratch(p);
    const size_t most = p->buffers.count;
    qm_buffer **lists = qm_program_alloc(p, 3 * most, sizeof *lists);
    planner plan = {p, lists, .rivals = qm_program_alloc(p, most, sizeof *plan.rivals)};
    if (!lists || p->out_of_memory)
        return QM_NOMEM(p->err);
    plan.best = lists + most;
    for (size_t i = 0; i < most; i++)
        if (p->buffers.items[i]->home == QM_IN_ARENA)
            plan.order[plan.count++] = p->buffers.items[i];
    p->arena_bytes = QM_ARENA_ALIGNMENT; /* C has no empty arrays */
    if (plan.count == 0)
        return QM_OK;

    planner other = plan;
    other.order = memcpy(lists + 2 * most, plan.order, plan.count * sizeof *lists);
    qsort(plan.order, plan.count, sizeof *lists, latest_first);
    qsort(other.order, plan.count, sizeof *lists, largest_first);
    size_t top = 0;
    p->arena_bytes = place_all(search(&plan) <= search(&other) ? &plan : &other, &top);
    if (p->arena_bytes > INT32_MAX)
        return QM_FAIL(p->err, QM_ERR_UNSUPPORTED,
                       "its arena of %zu bytes is too large for generated code; give it smaller "
                       "inputs",
                       p->arena_bytes);
    return QM_OK;
}
