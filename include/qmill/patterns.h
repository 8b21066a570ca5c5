/* Custom patterns: the caller's own code decides how a group of nodes is quantized, and may replace
 * it. docs/recipes.md has the rules, and examples/custom_pattern.c a whole program. */
#ifndef QMILL_PATTERNS_H
#define QMILL_PATTERNS_H

#include <qmill/qmill.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Scopes ---- */

/* The nodes that a pattern matched. It, and all read from it, lasts for one call of a builder. */
typedef struct qm_group qm_group;

/* A builder takes the group with qm_group_accept(). If it returns QM_OK without that, it declines,
 * and the next pattern is tried. Any other status ends the quantization with its message. */
typedef qm_status qm_builder_fn(void *user, qm_group *group, qm_error *err);

typedef struct {
    const char *match; /* in the language of target files: "Relu(Add(Conv, *))" */
    qm_builder_fn *build;
    void *user;
} qm_custom_pattern;

/* Checks the patterns and makes a scope in which they are tried in their order, before those of
 * `outer`, which may be NULL. A scope never changes, and counts only in the calls whose options
 * name it: to leave one, name the outer one again. */
QM_API qm_status qm_pattern_scope_create(const qm_pattern_scope *outer,
                                         const qm_custom_pattern *patterns, size_t count,
                                         qm_pattern_scope **out, qm_error *err);
QM_API void qm_pattern_scope_free(qm_pattern_scope *scope);

/* ---- Reading the graph ---- */

/* One of the four pointers is set; none if the attribute is a subgraph. */
typedef struct {
    const char *name;
    bool is_list;
    size_t count; /* 1 unless it is a list */
    const float *floats;
    const int64_t *ints;
    const char *const *strings;
    const qm_tensor *tensor;
} qm_attribute;

/* As in ONNX, values go by name, and an optional one that is left out is "". */
typedef struct {
    const char *name, *op;
    const char *const *inputs;
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    const qm_attribute *attributes;
    size_t attribute_count;
} qm_node_info;

typedef struct {
    qm_tensor tensor;             /* as much shape as is known; only a constant has data */
    const qm_node_info *producer; /* NULL for a constant or an input of the model */
    const qm_node_info *const *readers;
    size_t reader_count;
    bool is_output; /* of the model */
} qm_value_info;

/* The matched nodes, in the order in which the pattern names them; NULL past the last. */
QM_API const qm_node_info *qm_group_node(const qm_group *group, size_t index);
/* An input or output of any node that the builder has been shown, in the group or outside it. */
QM_API qm_status qm_group_value(qm_group *group, const char *name, const qm_value_info **out,
                                qm_error *err);
/* The version of ai.onnx in which the nodes are written, and a replacement must be. */
QM_API int64_t qm_group_opset(const qm_group *group);

/* ---- Taking a group ---- */

typedef struct {
    size_t size;
    qm_dtype dtype;   /* QM_UINT8 or QM_INT8; for a bias, QM_INT32 */
    int32_t min, max; /* the codes in use; two zeros stand for all that the type has */
    bool symmetric, per_channel, safe_pairs;
} qm_number_format;

typedef struct {
    const char *name;
    qm_tensor tensor;
} qm_constant;

typedef struct {
    size_t size;
    const qm_number_format *input, *weight, *bias, *output; /* NULL leaves a part in float */

    const char *name;       /* for reports; by default, the pattern */
    const char *root;       /* the operator whose inputs and weights are quantized */
    bool shared_output;     /* the output takes the scale and zero point of the input */
    bool float_side_inputs; /* inputs of nodes other than the root stay float */

    /* If there are any, these nodes replace the group. Each reads the group's inputs, `constants`
     * or the results of those before it, and the last has the outputs of the group's last. */
    const qm_node_info *nodes;
    size_t node_count;
    const qm_constant *constants;
    size_t constant_count;
} qm_group_plan;

/* Copies what it keeps. A failure ends the quantization, whatever the builder then returns. */
QM_API qm_status qm_group_accept(qm_group *group, const qm_group_plan *plan, qm_error *err);

#ifdef __cplusplus
}
#endif

#endif
