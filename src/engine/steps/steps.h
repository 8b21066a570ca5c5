/* The kinds of step, and what they are built with. Each file beside this one makes one kind. */
#ifndef QM_ENGINE_STEPS_STEPS_H
#define QM_ENGINE_STEPS_STEPS_H

#include "engine/plan.h"

/* A chain of nodes that becomes one step. */
typedef struct {
    const qm_call *call; /* of the first node, with all shapes set */
    const qm_node *last; /* whose outputs the step writes */
    qm_bounds bounds;    /* of a fused Relu or Clip; else infinite */
} qm_group;

typedef struct {
    bool (*accepts)(const qm_plan *plan, const qm_group *group);
    qm_status (*build)(qm_plan *plan, const qm_group *group);
} qm_lowering;

extern const qm_lowering qm_lower_conv, qm_lower_winograd, qm_lower_matmul, qm_lower_depthwise,
    qm_lower_pool, qm_lower_binary, qm_lower_unary, qm_lower_concat, qm_lower_rearrange,
    qm_lower_interpolate, qm_lower_view, qm_lower_linear, qm_lower_recurrent, qm_lower_curve,
    qm_lower_vector, qm_lower_reference;

/* Adds a step that reads the group's operands and writes its outputs, in the given layouts.
 * `state` is copied into the plan. */
typedef struct {
    const char *kernel;
    qm_step_fn *run; /* NULL makes the output a view of input 0 */
    const void *state;
    size_t state_size;
    uint32_t channels_last_inputs; /* bit i for input i; bit 31 for all the rest */
    bool channels_last_outputs;
    size_t scratch_bytes; /* for each worker */
    uint64_t macs;
} qm_step_spec;

qm_status qm_add_step(qm_plan *plan, const qm_group *group, const qm_step_spec *spec);
/* The same for a step that reads any values. Reports know it by the node `named`. */
qm_status qm_add_step_reading(qm_plan *plan, const qm_node *named, const qm_value *const *inputs,
                              size_t count, const qm_node *last, const qm_step_spec *spec);

qm_slot_kind qm_result_kind(const qm_plan *plan, const qm_node *node);
/* Fast steps need shapes, and leave empty tensors to the reference. */
bool qm_is_plain(const qm_plan *plan, const qm_node *node);

/* The slot that holds a value in the given layout. It adds a step to convert if it must. */
qm_status qm_slot_in_layout(qm_plan *plan, const qm_value *value, bool channels_last,
                            qm_slot **out);

/* The slot into which input `index` of a node is written by its producer. */
static inline qm_slot *qm_input_slot(const qm_plan *plan, const qm_node *node, size_t index)
{
    return &plan->slots[node->operands[index].value->id];
}

/* Whether the two layouts differ for this shape. Channels-last moves axis 1 to the end. */
bool qm_layout_matters(const qm_shape *shape);
qm_shape qm_stored_shape(const qm_shape *shape, bool channels_last);
/* With ones in front, as broadcasting sees it. */
qm_shape qm_shape_with_rank(const qm_shape *shape, int rank);

/* Whether the fast steps have kernels for this type. */
static inline bool qm_is_fast_type(qm_dtype dtype)
{
    return dtype == QM_UINT8 || dtype == QM_FLOAT32;
}

/* Whether every input but 0 and `second` is a constant of the graph, or left out. */
bool qm_settings_are_constant(const qm_node *node, size_t second);

/* Whether the call is a QuantizeLinear that the kernel `quantize` runs. */
bool qm_is_plain_encoder(const qm_call *call);

/* The context of tasks that find all else in the step. */
typedef struct {
    const qm_step *step;
    const qm_runtime *runtime;
} qm_step_job;

/* Runs `task` over spans of 0..count, on several threads if `bytes` in all make that worthwhile. */
typedef void qm_span_fn(const qm_step *step, const qm_runtime *runtime, size_t first, size_t end);
void qm_run_spans(const qm_step *step, const qm_runtime *runtime, size_t count, size_t bytes,
                  qm_span_fn *task);

#endif
