/* What QDQ cannot say about a node: where it runs, and with which arithmetic. */
#ifndef QM_SCHEME_PLACEMENT_H
#define QM_SCHEME_PLACEMENT_H

#include "base/error.h"
#include "base/memory.h"
#include "scheme/arithmetic.h"
#include "scheme/export_format.h"

/* A zeroed one is ONNX Runtime's arithmetic, on no platform. */
typedef struct {
    const char *platform;
    qm_mode mode;
    qm_arithmetic arithmetic;
    qm_export_format export;
} qm_placement;

extern const char *const qm_mode_names[QM_MODE_WEIGHT_ONLY + 1];

/* Target files and a model's metadata spell the settings alike. */
enum {
    QM_KEY_ROUNDING,
    QM_KEY_REQUANTIZE,
    QM_KEY_MULTIPLIER_BITS,
    QM_KEY_ADD,
    QM_KEY_RECIPROCAL,
    QM_KEY_EXPORT,
    QM_KEY_MODE,
    QM_KEY_PLATFORM,
    QM_PLACEMENT_KEYS
};
extern const char *const qm_placement_keys[QM_PLACEMENT_KEYS];

/* A platform's name is borrowed. */
qm_status qm_placement_set(qm_placement *placement, size_t key, const char *value, qm_error *err);
/* Words of the form key=value. NULL if there is no memory. */
const char *qm_placement_text(const qm_placement *placement, qm_arena *arena);

#endif
