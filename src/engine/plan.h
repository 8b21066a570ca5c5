/* A plan: the steps that run a graph for one set of input shapes, and the memory that they use. */
#ifndef QM_ENGINE_PLAN_H
#define QM_ENGINE_PLAN_H

#include "engine/engine.h"
#include "engine/weight_pool.h"

typedef enum {
    QM_SLOT_KNOWN,  /* its data is known when planning: constants, and arithmetic on shapes */
    QM_SLOT_INPUT,  /* the caller's memory, or that of the plan before a sequel */
    QM_SLOT_ARENA,  /* its shape is known when planning */
    QM_SLOT_DYNAMIC /* its shape depends on data; it is allocated by each run */
} qm_slot_kind;

/* A value in one layout. */
typedef struct qm_slot {
    qm_tensor tensor; /* the shape is the graph's, whatever the layout */
    qm_slot_kind kind;
    bool channels_last;
    bool owns_data;
    const qm_value *value; /* NULL for a copy in the other layout */
    struct qm_slot *base;  /* whose memory it is: itself, unless it is a view */
    struct qm_slot *twin;  /* the copy in the other layout, once one is needed */
    size_t last_step, offset;
} qm_slot;

/* What a step has while it runs. */
typedef struct {
    qm_kernels kernels;
    const qm_threads *threads;
    uint8_t *shared_scratch, *scratch;
    size_t scratch_stride; /* from one worker's to the next */
    size_t block_bytes;    /* what a task may keep in the cache while other data streams by */
    qm_error *err;
} qm_runtime;

typedef struct qm_step qm_step;
typedef qm_status qm_step_fn(const qm_step *step, const qm_runtime *runtime);

struct qm_step {
    qm_step_facts facts;
    qm_step_fn *run; /* NULL for a view */
    const void *state;
    qm_slot **in, **out; /* entries may be NULL */
    size_t in_count, out_count;
};

/* A node's weights, as a kernel wants them. They outlast plans. */
typedef struct {
    void *data;
    bool paired;    /* `data` is for gemm_u8_paired */
    void *tiled[2]; /* forms that serve some shapes only, as Winograd's two tiles do */
} qm_packed;

typedef struct qm_plan {
    const qm_graph *graph;
    const qm_watcher *watcher;
    qm_packed *packed; /* by node id */
    qm_weight_pool *pool;
    qm_runtime runtime;
    qm_arena arena; /* for the plan's own records */
    qm_slot *slots; /* by value id */
    qm_call *calls; /* by node id, pointing at the slots' tensors */
    qm_slot **outputs;
    QM_VEC(qm_step *) steps;
    uint8_t *memory; /* the slots', then the shared scratch, then the workers' */
    size_t capacity; /* of `memory`, which may come from the plan before */
    size_t slot_bytes, shared_bytes;

    /* A plan may defer the nodes that follow a shape that depends on data. */
    QM_VEC(qm_step_facts) deferred;
    qm_slot **handed;       /* by value id, what those and the caller need; NULL if none wait */
    struct qm_plan *sequel; /* runs them; it is planned once this plan has run */
    size_t depth;           /* how many plans run before this one */
} qm_plan;

/* The stages of planning, in order. The first five fields of the plan are set before them. */
qm_status qm_plan_shapes(qm_plan *plan, const qm_tensor *inputs);
qm_status qm_plan_steps(qm_plan *plan);
qm_status qm_plan_memory(qm_plan *plan);
/* Frees what any of them made, with the sequels, and zeroes the plan. */
void qm_plan_clear(qm_plan *plan);

/* The first stage for a sequel, from the shapes that the run of `before` has left. */
qm_status qm_plan_sequel_shapes(qm_plan *plan, const qm_plan *before);
bool qm_plan_needs_sequel(const qm_plan *plan);
/* `node` may be NULL. */
bool qm_plan_defers(const qm_plan *plan, const qm_node *node);
/* Fills `deferred` and `handed`, once the plan's own steps are built. */
qm_status qm_plan_hand_over(qm_plan *plan);
/* After a run: whether the sequel is planned for the handed shapes, and giving it their data. */
bool qm_sequel_fits(const qm_plan *plan);
void qm_sequel_feed(const qm_plan *plan);

static inline bool qm_plan_watches(const qm_plan *plan, const qm_value *value)
{
    return value && plan->watcher && plan->watcher->wanted[value->id];
}

/* The inputs, then the outputs. */
static inline qm_slot *qm_step_slot(const qm_step *step, size_t index)
{
    return index < step->in_count ? step->in[index] : step->out[index - step->in_count];
}

static inline void *qm_slot_data(const qm_slot *slot)
{
    return slot->base->tensor.data;
}

/* Whether QM_READ_AHEAD bytes after it may be read. */
static inline bool qm_slot_has_slack(const qm_slot *slot)
{
    return slot->base->kind == QM_SLOT_ARENA;
}

static inline void *qm_worker_scratch(const qm_runtime *runtime, size_t worker)
{
    return runtime->scratch + worker * runtime->scratch_stride;
}

#endif
