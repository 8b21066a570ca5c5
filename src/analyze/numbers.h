/* Running a model on plain numbers, whether or not its inputs and outputs hold codes. */
#ifndef QM_ANALYZE_NUMBERS_H
#define QM_ANALYZE_NUMBERS_H

#include "engine/engine.h"

/* Each array has the inputs, then the outputs. */
typedef struct {
    qm_port *ports;
    qm_tensor *tensors;
    void **converted; /* the data of those tensors that were made here */
    size_t input_count, count;
    qm_arena arena;
} qm_numbers;

/* `graph` is the model as it was read. Free the zeroed struct whatever the outcome. */
qm_status qm_numbers_init(qm_numbers *numbers, const qm_graph *graph, qm_error *err);
/* As qm_engine_run(), but floats are encoded for inputs of codes, and outputs are decoded. */
qm_status qm_numbers_run(qm_numbers *numbers, qm_engine *engine, const qm_tensor *inputs,
                         const qm_tensor **outputs, qm_error *err);
void qm_numbers_free(qm_numbers *numbers);

#endif
