/* The error at each quantized tensor. The float model runs first and its tensors are kept, for one
 * sample; the quantized model's are measured against them as they appear. It runs twice:
 * once with each tensor corrected after it was measured, so that no error passes on. */
#ifndef QM_ANALYZE_LAYERS_H
#define QM_ANALYZE_LAYERS_H

#include "data/data.h"
#include "kernels/kernels.h"
#include "ops/interpret.h"

/* The codes span all bins but so many at each end, the outermost of which take all that lies
 * beyond. */
enum { QM_SHOWN_BINS = 96, QM_SIDE_BINS = 16 };

/* What the meter's reports really are. */
typedef struct {
    qm_layer_report report;
    uint64_t bins[QM_SHOWN_BINS];
    qm_bounds counted;             /* clipping beyond these does no harm */
    const char *const *neighbours; /* the nodes that make its inputs, make it and read it */
    size_t neighbour_count;
} qm_layer_detail;

static inline const qm_layer_detail *qm_detail_of(const qm_layer_report *report)
{
    return (const qm_layer_detail *)report;
}

static inline const char *qm_layer_title(const qm_layer_report *report)
{
    return report->node[0] ? report->node : report->name;
}

typedef struct {
    qm_watcher original, quantized; /* for the two engines */
    const qm_sample *sample;        /* the one that they are running */
    bool corrects;                  /* in this run of the quantized model */
    struct qm_layer_pair *pairs, **by_original, **by_quantized;
    size_t count;
    qm_arena arena;
} qm_layer_meter;

/* `source` is the quantized model as it was read; the other two are prepared for the engines. The
 * meter must not move afterwards. Free it whatever the outcome. */
qm_status qm_layer_meter_init(qm_layer_meter *meter, const qm_module *source,
                              const qm_module *original, const qm_module *quantized, qm_error *err);
qm_status qm_layer_meter_report(const qm_layer_meter *meter, qm_comparison *out, qm_arena *arena,
                                qm_error *err);
void qm_layer_meter_free(qm_layer_meter *meter);

/* How many of the tensor's elements, from the start, belong to real items and not to padding. */
static inline size_t qm_real_elements(const qm_sample *sample, const qm_tensor *tensor)
{
    const size_t count = qm_tensor_count(tensor);
    const bool has_rows = tensor->shape.rank > 0 && tensor->shape.dims[0] == (int64_t)sample->rows;
    return sample->padding && has_rows ? count / sample->rows * (sample->rows - sample->padding)
                                       : count;
}

#endif
