/* What a device accepts. docs/target-files.md describes the file that says so. */
#ifndef QM_TARGET_TARGET_H
#define QM_TARGET_TARGET_H

#include <qmill/patterns.h>

#include "base/map.h"
#include "graph/pattern.h"
#include "target/config.h"

typedef enum {
    QM_ON_TARGET,
    QM_ON_FP32,
    QM_ON_FP16,
    QM_ON_SHAPE_OR_INDEX,
    QM_PLATFORMS
} qm_platform;
extern const char *const qm_platform_names[QM_PLATFORMS];
/* Any name but those of the other platforms is a target's. */
qm_platform qm_platform_named(const char *name);

typedef enum {
    QM_OUTPUT_OWN,           /* it is calibrated by itself */
    QM_OUTPUT_OWN_IF_NEEDED, /* the same, but it stays float unless a quantized node reads it */
    QM_OUTPUT_SHARED         /* it has the scale and zero point of the inputs */
} qm_output_rule;

typedef enum {
    QM_WHEN_ALWAYS,
    QM_WHEN_DEPTHWISE,
    QM_WHEN_UNARY,
    QM_WHEN_PLAIN_POOL,
    QM_WHEN_PLAIN_3X3,
    QM_WHEN_AT_INPUT,
    QM_WHEN_BINARY
} qm_condition;

/* One way to run a group of nodes. */
typedef struct {
    const char *name;   /* for reports; the pattern's text unless the file gives one */
    const char *origin; /* where a custom pattern comes from; NULL in a target */
    qm_pattern pattern;
    const char *root; /* the operator of the node whose inputs and weights are quantized, or NULL */
    const qm_config *configs; /* the first is the default */
    size_t config_count;
    qm_output_rule output;
    qm_condition when;
    bool shared_inputs;     /* they have one scale and zero point */
    bool float_side_inputs; /* inputs of nodes other than the root stay float */
    bool quantized_inside;  /* the group is only a name: each node runs by itself */
    qm_builder_fn *build;   /* if set, it decides for each match all that follows `pattern` */
    void *user;
} qm_offer;

typedef struct {
    const qm_offer *items; /* in order of preference */
    size_t count;
} qm_offers;

struct qm_target {
    qm_target_info info;
    qm_placement placement;
    qm_policy policy; /* QM_POLICY_DEFAULT unless the file has one */
    bool forward; /* patterns are matched from the inputs on, and the device cannot resume after a
                     gap */
    bool splits_clamps; /* an operator runs on codes only if a conversion follows it directly */
    qm_offers offers;
    const char **files; /* that it was read from; built-in ones are none */
    size_t file_count;
    qm_arena arena;
};

/* A built-in target by name or number, or else a file. Release it with qm_target_free(). */
qm_status qm_target_open(const char *name, qm_target **out, qm_error *err);

/* What the dynamic and weight-only modes ask of a target. Signs do not count, since a zero point
 * can stand in for one. */
typedef struct {
    const char *op;
    qm_mode mode;
    int bits;
    bool is_float;
    int64_t block; /* 0 for scales by channel or tensor */
} qm_weights_request;

/* The first config that grants it, or NULL. */
const qm_config *qm_config_for_weights(const qm_target *target, const qm_weights_request *request);

/* Whether the two were read from the same text. */
bool qm_target_equal(const qm_target *a, const qm_target *b);

/* The files of targets/, embedded by the build. The last has no name. */
typedef struct {
    const char *name;
    const unsigned char *text;
} qm_builtin_target;
extern const qm_builtin_target qm_builtin_targets[];

#endif
