/* Where the error of a quantized model's outputs comes from. Each source is measured alone, in an
 * otherwise float model; independent errors add up. */
#ifndef QM_ANALYZE_BUDGET_SOURCES_H
#define QM_ANALYZE_BUDGET_SOURCES_H

#include "quant/quantize.h"

/* Nodes that change their width together: a unit, or a layer of the other modes. */
typedef struct {
    const char **names;
    size_t name_count;
    double time;    /* an estimate, in multiply-accumulates */
    size_t weights; /* how many it has */
    /* The first of the parts that share a refinement with it. One of them in float would leave the
     * others worse off than before, so they go together. */
    size_t team;
    bool is_layer;
    bool can_narrow, can_take_bytes; /* its weights: to 4 bits, and from fewer to 8 */
    bool can_widen, widens_weights;  /* to 16 bits: its activations, and its weights with them */
} qm_part_facts;

/* The rounding of a part's weights, or of a tensor. The latter goes once all parts that make or
 * read the tensor have more bits. */
typedef struct {
    bool of_weights;
    size_t *parts; /* with their teams; the one with the weights is the first */
    size_t part_count;
    double *noise; /* at each output, relative to its signal */
} qm_noise_source;

typedef struct {
    QM_VEC(qm_part_facts) parts;
    QM_VEC(qm_noise_source) sources;
    size_t output_count;
    qm_arena arena;
} qm_sources;

/* With `narrowed`, the only sources are the weights, as they would be with 4 bits. Free the zeroed
 * struct whatever the outcome. */
qm_status qm_find_sources(const qm_quantize_job *job, bool narrowed, qm_sources *out,
                          qm_error *err);
void qm_sources_free(qm_sources *sources);

#endif
