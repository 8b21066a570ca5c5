#include "engine/engine.h"

#include <stdlib.h>

#include "base/os.h"
#include "engine/plan.h"

struct qm_engine {
    const qm_graph *graph;
    qm_engine_config config;
    qm_packed *packed; /* by node id */
    qm_weight_pool pool;
    qm_plan plan;  /* zeroed if there is none */
    qm_plan spare; /* the one before, if its outputs came back as inputs */
    qm_tensor *outputs;
    size_t cache_bytes;
};

qm_status qm_engine_create(const qm_module *module, const qm_engine_config *config, qm_engine **out,
                           qm_error *err)
{
    qm_engine *engine = *out = calloc(1, sizeof *engine);
    if (!engine)
        return QM_NOMEM(err);
    engine->graph = module->graph;
    engine->config = *config;
    engine->cache_bytes = qm_os_cache_bytes();
    engine->outputs = calloc(engine->graph->outputs.count, sizeof *engine->outputs);
    engine->packed = calloc(engine->graph->node_ids + 1, sizeof *engine->packed);
    if (engine->outputs && engine->packed) {
        return QM_OK;
    }
    qm_engine_free(engine);
    *out = NULL;
    return QM_NOMEM(err);
}

/* Of the plan and its sequels only the blocks of memory stay, for the plans that replace them. */
static void forget(qm_plan *first)
{
    for (qm_plan *plan = first; plan; plan = plan->sequel) {
        for (size_t id = 0; plan->slots && id < plan->graph->value_ids; id++)
            if (plan->slots[id].owns_data)
                free(plan->slots[id].tensor.data);
        free(plan->steps.items);
        free(plan->deferred.items);
        qm_arena_free(&plan->arena);
        *plan =
            (qm_plan){.memory = plan->memory, .capacity = plan->capacity, .sequel = plan->sequel};
    }
}

void qm_plan_clear(qm_plan *plan)
{
    forget(plan);
    free(plan->memory);
    for (qm_plan *sequel = plan->sequel, *next; sequel; sequel = next) {
        next = sequel->sequel;
        free(sequel->memory);
        free(sequel);
    }
    *plan = (qm_plan){0};
}

static void drop_reference_outputs(qm_engine *engine)
{
    for (size_t i = 0; engine->outputs && i < engine->graph->outputs.count; i++)
        free(engine->outputs[i].data);
}

void qm_engine_free(qm_engine *engine)
{
    if (!engine)
        return;
    if (engine->config.reference)
        drop_reference_outputs(engine);
    qm_plan_clear(&engine->plan);
    qm_plan_clear(&engine->spare);
    qm_weight_pool_free(&engine->pool);
    free(engine->packed);
    free(engine->outputs);
    free(engine);
}

static qm_slot *input_slot(const qm_plan *plan, size_t index)
{
    return &plan->slots[plan->graph->inputs.items[index]->id];
}

static bool is_planned_for(const qm_plan *plan, const qm_tensor *inputs)
{
    for (size_t i = 0; plan->graph && i < plan->graph->inputs.count; i++)
        if (!qm_shape_equal(&input_slot(plan, i)->tensor.shape, &inputs[i].shape))
            return false;
    return plan->graph != NULL;
}

static void begin_plan(qm_engine *engine, qm_plan *plan, qm_error *err)
{
    forget(plan);
    plan->graph = engine->graph;
    plan->watcher = engine->config.watcher;
    plan->packed = engine->packed;
    plan->pool = &engine->pool;
    plan->runtime = (qm_runtime){qm_kernels_for(engine->config.isa), engine->config.threads,
                                 .block_bytes = engine->cache_bytes / 2, .err = err};
}

/* `shaped` is how the first stage ended. */
static qm_status finish_plan(qm_plan *plan, qm_status shaped)
{
    const qm_status status = shaped == QM_OK ? qm_plan_steps(plan) : shaped;
    if (status != QM_OK)
        qm_plan_clear(plan);
    return status;
}

qm_status qm_engine_plan(qm_engine *engine, const qm_tensor *inputs, qm_error *err)
{
    qm_plan *plan = &engine->plan;
    if (is_planned_for(plan, inputs))
        return QM_OK;
    begin_plan(engine, plan, err);
    return finish_plan(plan, qm_plan_shapes(plan, inputs));
}

static qm_status plan_sequel(qm_engine *engine, qm_plan *plan, qm_error *err)
{
    if (!plan->sequel && !(plan->sequel = calloc(1, sizeof *plan->sequel)))
        return QM_NOMEM(err);
    if (qm_sequel_fits(plan))
        return QM_OK;
    begin_plan(engine, plan->sequel, err);
    plan->sequel->depth = plan->depth + 1;
    return finish_plan(plan->sequel, qm_plan_sequel_shapes(plan->sequel, plan));
}

/* A plan gets its memory from its first run, so that looking at one costs none. */
static qm_status provide_memory(qm_plan *plan)
{
    const qm_status status = plan->runtime.scratch ? QM_OK : qm_plan_memory(plan);
    if (status != QM_OK)
        qm_plan_clear(plan);
    return status;
}

static qm_tensor slot_tensor(const qm_slot *slot)
{
    return (qm_tensor){slot->tensor.dtype, slot->tensor.shape, qm_slot_data(slot)};
}

static qm_status show(const qm_plan *plan, const qm_slot *slot)
{
    if (!slot || !qm_plan_watches(plan, slot->value))
        return QM_OK;
    const qm_tensor tensor = slot_tensor(slot);
    return plan->watcher->see(plan->watcher->user, slot->value, &tensor, slot->channels_last,
                              plan->runtime.err);
}

static qm_status run_step(const qm_plan *plan, qm_step *step, bool timed)
{
    const double start = timed ? qm_os_seconds() : 0;
    if (step->run)
        QM_TRY(step->run(step, &plan->runtime));
    if (timed) {
        const double seconds = qm_os_seconds() - start;
        if (step->facts.seconds == 0 || seconds < step->facts.seconds)
            step->facts.seconds = seconds;
    }
    for (size_t i = 0; plan->watcher && i < step->out_count; i++)
        QM_TRY(show(plan, step->out[i]));
    return QM_OK;
}

static qm_status run_plan(qm_plan *plan, bool timed, qm_error *err)
{
    plan->runtime.err = err;
    QM_TRY(provide_memory(plan));
    for (size_t i = 0; i < plan->steps.count; i++)
        QM_TRY(run_step(plan, plan->steps.items[i], timed));
    return QM_OK;
}

/* The last outputs may be among the inputs, so they are freed afterwards. */
static qm_status run_reference(qm_engine *engine, const qm_tensor *inputs, qm_error *err)
{
    const size_t count = engine->graph->outputs.count;
    qm_tensor *results = calloc(count, sizeof *results);
    if (!results)
        return QM_NOMEM(err);
    const qm_status status =
        qm_interpret(engine->graph, inputs, NULL, engine->config.watcher, results, err);
    drop_reference_outputs(engine);
    memcpy(engine->outputs, results, count * sizeof *results);
    free(results);
    return status;
}

static bool is_view_of_input(const qm_plan *plan, const qm_tensor *output)
{
    for (size_t i = 0; i < plan->graph->inputs.count; i++)
        if (input_slot(plan, i)->tensor.data == output->data)
            return true;
    return false;
}

static bool reads_outputs(const qm_engine *engine, const qm_tensor *inputs)
{
    for (size_t o = 0; o < engine->graph->outputs.count; o++) {
        const qm_tensor *output = &engine->outputs[o];
        const size_t bytes = output->data && engine->plan.graph ? qm_tensor_bytes(output) : 0;
        for (size_t i = 0; i < engine->graph->inputs.count; i++)
            if ((uintptr_t)inputs[i].data - (uintptr_t)output->data < bytes &&
                !is_view_of_input(&engine->plan, output))
                return true;
    }
    return false;
}

qm_status qm_engine_run(qm_engine *engine, const qm_tensor *inputs, const qm_tensor **outputs,
                        qm_error *err)
{
    *outputs = engine->outputs;
    if (engine->config.reference)
        return run_reference(engine, inputs, err);
    /* Two plans take turns, so that a cache or a state is read where the last run left it. */
    if (reads_outputs(engine, inputs)) {
        const qm_plan holder = engine->plan;
        engine->plan = engine->spare;
        engine->spare = holder;
        memset(engine->outputs, 0, engine->graph->outputs.count * sizeof *engine->outputs);
    }
    QM_TRY(qm_engine_plan(engine, inputs, err));
    qm_plan *plan = &engine->plan;
    plan->runtime.err = err;
    for (size_t i = 0; i < engine->graph->inputs.count; i++) {
        input_slot(plan, i)->tensor.data = inputs[i].data;
        QM_TRY(show(plan, input_slot(plan, i)));
    }
    QM_TRY(run_plan(plan, engine->config.timed, err));
    for (; plan->handed; plan = plan->sequel) {
        QM_TRY(plan_sequel(engine, plan, err));
        qm_sequel_feed(plan);
        QM_TRY(run_plan(plan->sequel, engine->config.timed, err));
    }
    for (size_t i = 0; i < engine->graph->outputs.count; i++)
        engine->outputs[i] = slot_tensor(plan->outputs[i]);
    return QM_OK;
}

const qm_step_facts *qm_engine_step(const qm_engine *engine, size_t index)
{
    for (const qm_plan *plan = &engine->plan;; plan = plan->sequel) {
        if (index < plan->steps.count)
            return &plan->steps.items[index]->facts;
        index -= plan->steps.count;
        if (!plan->sequel || !plan->sequel->graph)
            return index < plan->deferred.count ? &plan->deferred.items[index] : NULL;
    }
}
