#include "fuzz/effort.h"

#include <math.h>

#include "fuzz/fuzz.h"
#include "ops/interpret.h"
#include "ops/op.h"

/* The unit of work is a step of an inner loop. */
enum { MOST_WORK = 1 << 26, GRAPH_WORK = 1 << 15, ELEMENT_WORK = 256, LARGEST_BLOCK = 4 << 20 };

static double work_left = INFINITY;

void fuzz_renew_effort(void)
{
    fuzz_limit_tensors(LARGEST_BLOCK);
    work_left = MOST_WORK;
}

/* Loops run along the other axes of an empty tensor too. */
static double extent(const int64_t *dims, size_t count)
{
    double product = 1;
    for (size_t i = 0; i < count; i++)
        product *= fmax((double)dims[i], 1);
    return product;
}

/* At worst, each result reads all of the largest tensor, or of its window. */
static double work_of(const qm_call *call)
{
    const qm_node *node = call->node;
    const qm_ints window = qm_attr_ints(node, "kernel_shape");
    double results = 0, largest = extent(window.items, window.count);
    for (size_t i = 0; i < node->output_count; i++)
        results += extent(call->out[i].shape.dims, (size_t)call->out[i].shape.rank);
    for (size_t i = 0; i < node->operand_count; i++)
        if (call->in[i])
            largest =
                fmax(largest, extent(call->in[i]->shape.dims, (size_t)call->in[i]->shape.rank));
    largest = fmax(largest, results);
    const bool is_linear = (node->definition->flow != QM_FLOW_COMPUTES && window.count == 0) ||
                           strstr(node->op, "izeLinear") || strstr(node->op, "Constant");
    const double samples = fmax((double)qm_attr_int(node, "sampling_ratio", 0), 0);
    return largest * fmax(is_linear ? 0 : results, ELEMENT_WORK) + results * samples * samples * 16;
}

static bool can_afford(double work)
{
    work_left -= work;
    return work_left >= 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(qm_arena_alloc) __real_qm_arena_alloc, __wrap_qm_arena_alloc;
void *__wrap_qm_arena_alloc(qm_arena *arena, size_t count, size_t size)
{
    const bool too_large = isfinite(work_left) && (double)count * (double)size > LARGEST_BLOCK;
    return too_large ? NULL : __real_qm_arena_alloc(arena, count, size);
}

__typeof__(qm_call_evaluate) __real_qm_call_evaluate, __wrap_qm_call_evaluate;
qm_status __wrap_qm_call_evaluate(const qm_call *call)
{
    if (call->node->definition->shape)
        QM_TRY(qm_call_shape(call));
    return can_afford(work_of(call)) ? __real_qm_call_evaluate(call) : QM_NOMEM(call->err);
}

__typeof__(qm_interpret) __real_qm_interpret, __wrap_qm_interpret;
qm_status __wrap_qm_interpret(const qm_graph *graph, const qm_tensor *inputs, const qm_call *holder,
                              const qm_watcher *watcher, qm_tensor *outputs, qm_error *err)
{
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i].data = NULL;
    return can_afford(GRAPH_WORK)
               ? __real_qm_interpret(graph, inputs, holder, watcher, outputs, err)
               : QM_NOMEM(err);
}
/* NOLINTEND(bugprone-reserved-identifier) */
