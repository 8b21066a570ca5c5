/* What lies between the kinds of source and the code that serves their samples.
 *
 * A source only says how many samples it has and reads them. Converting, padding and checking are
 * the same for all kinds, and happen in data.c. */
#ifndef QM_DATA_SOURCE_H
#define QM_DATA_SOURCE_H

#include "data/data.h"
#include "data/listing.h"
#include "data/split.h"

/* A sample as its source read it. It starts zeroed. */
typedef struct {
    qm_tensor *inputs; /* one per port, in any type that converts; the caller frees their data */
    size_t rows;
    size_t padding; /* rows that the source allocates but does not fill */
    char place[sizeof(qm_error)];
} qm_reading;

/* Frees the data of the inputs, and zeroes the reading for the next sample. */
void qm_reading_clear(qm_reading *reading, size_t port_count);

/* Sets the rows, the padding and the place of sample `index` of the arrays that go by `name`. */
void qm_reading_describe(qm_reading *reading, const qm_split *split, size_t index,
                         const char *name);

typedef struct {
    /* Given to the function that opens the source. */
    qm_arena arena;
    const qm_port *ports; /* all but the states */
    size_t port_count;
    bool streams; /* there are states, so each sample follows on from the last */

    /* Set by that function. */
    size_t sample_count, row_count;
    qm_join join;
    const qm_listing *files;  /* NULL unless the samples come from files */
    const qm_listing *images; /* the file behind each item; NULL unless the items are images */
    void *state;
    /* `index` is 0, or one more than last time. */
    qm_status (*read)(void *state, size_t index, qm_reading *reading, qm_error *err);
    /* May be NULL. `index` is the next sample's, which exists. */
    void (*read_ahead)(void *state, size_t index, const qm_threads *threads);
    void (*close)(void *state); /* may be NULL; is also called when opening failed */
} qm_source;

/* A handle with a copy of the signature, and a source that is still to be opened. */
qm_status qm_data_new(const qm_signature *signature, qm_data **out, qm_error *err);
qm_source *qm_data_source(qm_data *data);
const qm_listing *qm_data_images(const qm_data *data);

/* Each borrows `files`. */
qm_status qm_source_open_arrays(qm_source *source, const qm_listing *files, qm_error *err);
qm_status qm_source_open_protos(qm_source *source, qm_listing *files, qm_error *err);
qm_status qm_source_open_images(qm_source *source, const qm_listing *files,
                                const qm_data_options *options, qm_error *err);
qm_status qm_source_open_memory(qm_source *source, const qm_tensor *arrays, size_t batch_count,
                                qm_error *err);
qm_status qm_source_open_callback(qm_source *source, qm_sample_fn *read, void *user, size_t count,
                                  qm_error *err);

#endif
