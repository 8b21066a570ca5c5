/* A source of samples for a model, read in order, one at a time. */
#ifndef QM_DATA_DATA_H
#define QM_DATA_DATA_H

#include "base/tensor.h"
#include "base/threads.h"

/* How the results of a source's samples join into one array. */
typedef enum {
    QM_JOIN_NONE,  /* there is one sample, and its result stands as it is */
    QM_JOIN_STACK, /* along a new first axis */
    QM_JOIN_BATCH  /* the samples are pieces of one batch: along the first axis */
} qm_join;

/* An input that takes an output of the run before, and zeros at first. Both go by position. */
typedef struct {
    size_t output, input;
} qm_state;

/* What samples are for: a model's inputs, and which of them are states. */
typedef struct {
    const qm_port *ports;
    size_t port_count;
    const qm_state *states;
    size_t state_count;
} qm_signature;

bool qm_is_state(const qm_signature *signature, size_t input);

/* What one run of the model takes. */
typedef struct {
    const qm_tensor *inputs; /* one per port, with zeros for a state; NULL after the last sample */
    const char *place;       /* for messages: "photos/cat.jpg" or "calib.npz, sample 3" */
    size_t rows;             /* how many items it holds: the length of its batch axis, or 1 */
    size_t padding;          /* how many of those, at the end, only fill up a fixed batch size */
} qm_sample;

/* These copy the signature. */
qm_status qm_data_open_path(const char *path, const qm_signature *signature,
                            const qm_data_options *options, qm_data **out, qm_error *err);
qm_status qm_data_open_callback(qm_sample_fn *read, void *user, size_t count,
                                const qm_signature *signature, qm_data **out, qm_error *err);
qm_status qm_data_open_memory(const qm_tensor *arrays, size_t batch_count,
                              const qm_signature *signature, qm_data **out, qm_error *err);
/* The one sample of a model without inputs. */
qm_status qm_data_open_empty(qm_data **out, qm_error *err);

/* At least 1. */
size_t qm_data_sample_count(const qm_data *data);
/* The items in all samples, less padding. */
size_t qm_data_row_count(const qm_data *data);
qm_join qm_data_join(const qm_data *data);
const qm_signature *qm_data_signature(const qm_data *data);

/* The sample lasts until the next call. One that holds a NaN is refused, with its place. */
qm_status qm_data_next(qm_data *data, qm_sample *sample, qm_error *err);
/* The same with any values, for running a float model: an attention mask, for one, may hold
 * infinities. */
qm_status qm_data_next_any(qm_data *data, qm_sample *sample, qm_error *err);
/* Before either of those, it lets the threads decode the next few images. */
void qm_data_read_ahead(qm_data *data, const qm_threads *threads);
void qm_data_rewind(qm_data *data);

#endif
