/* What a device accepts. docs/targets.md describes the file that says so. */
#ifndef QM_TARGET_TARGET_H
#define QM_TARGET_TARGET_H

#include "graph/pattern.h"

/* The number formats of one group of nodes. A part that stays float has the type QM_FLOAT32. */
typedef struct {
    qm_format input, weight, bias, output;
} qm_config;

typedef enum {
    QM_OUTPUT_OWN,           /* it is calibrated by itself */
    QM_OUTPUT_OWN_IF_NEEDED, /* the same, but it stays float unless a quantized node reads it */
    QM_OUTPUT_SHARED         /* it has the scale and zero point of the input */
} qm_output_rule;

typedef enum { QM_WHEN_ALWAYS, QM_WHEN_DEPTHWISE } qm_condition;

/* One way to run a group of nodes. */
typedef struct {
    const char *name; /* for reports; the pattern's text unless the file gives one */
    qm_pattern pattern;
    const char *root; /* the operator of the node whose inputs and weights are quantized, or NULL */
    const qm_config *configs; /* the first is the default */
    size_t config_count;
    qm_output_rule output;
    qm_condition when;
    bool float_side_inputs; /* inputs of nodes other than the root stay float */
} qm_offer;

struct qm_target {
    qm_target_info info;
    qm_placement placement;
    const qm_offer *offers; /* in order of preference */
    size_t offer_count;
    qm_arena arena;
};

/* A built-in target by name or number, or else a file. Release it with qm_target_free(). */
qm_status qm_target_open(const char *name, qm_target **out, qm_error *err);

/* The files of targets/, embedded by the build. The last has no name. */
typedef struct {
    const char *name;
    const unsigned char *text;
} qm_builtin_target;
extern const qm_builtin_target qm_builtin_targets[];

#endif
