/* How an output's samples join is known only after the last, so all are spooled as they come. */
#include "data/results.h"

#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "data/npz_writer.h"

/* What an output has looked like over the samples so far. */
typedef struct {
    qm_dtype dtype;
    qm_shape first;
    bool shape_varies;
    bool row_varies;   /* its shape varies beyond the first axis */
    bool ignores_rows; /* its first axis has differed from its sample's row count */
} history;

struct qm_results {
    const qm_port *ports;
    history *outputs;
    size_t port_count;
    qm_join join;
    size_t samples, items;
    qm_spool spool; /* sample by sample, and in each the outputs in order */
    const char *path;
    qm_arena arena;
    QM_VEC(qm_npz_array) arrays; /* what the file is to hold */
};

qm_status qm_results_open(const char *path, const qm_port *ports, size_t port_count, qm_join join,
                          qm_results **out, qm_error *err)
{
    *out = NULL;
    qm_results *results = calloc(1, sizeof *results);
    if (!results)
        return QM_NOMEM(err);
    *results = (qm_results){.ports = ports, .port_count = port_count, .join = join};
    results->outputs = QM_NEW(&results->arena, history, port_count);
    results->path = qm_arena_string(&results->arena, path);
    const qm_status status = results->outputs && results->path
                                 ? qm_spool_open(&results->spool, path, err)
                                 : QM_NOMEM(err);
    if (status == QM_OK)
        *out = results;
    else
        qm_results_free(results);
    return status;
}

void qm_results_free(qm_results *results)
{
    if (!results)
        return;
    qm_spool_close(&results->spool);
    qm_arena_free(&results->arena);
    free(results->arrays.items);
    free(results);
}

/* ---- Taking samples ---- */

static qm_dtype stored_type(qm_dtype dtype)
{
    return dtype == QM_BFLOAT16 ? QM_FLOAT32 : dtype;
}

static void note_shape(history *output, const qm_shape *shape, size_t rows)
{
    qm_shape any_length = output->first;
    any_length.dims[0] = QM_UNKNOWN;
    output->shape_varies |= !qm_shape_equal(shape, &output->first);
    output->row_varies |= !qm_shape_fits(shape, &any_length);
    output->ignores_rows |= shape->rank == 0 || (size_t)shape->dims[0] != rows;
}

static qm_status spool_tensor(qm_spool *spool, const qm_tensor *tensor, size_t padding,
                              qm_error *err)
{
    qm_tensor stored = {stored_type(tensor->dtype), tensor->shape, NULL};
    if (stored.dtype == tensor->dtype)
        return qm_spool_append(spool, tensor, padding, err);
    QM_TRY(qm_tensor_alloc(&stored, err));
    qm_convert(stored.dtype, stored.data, tensor->dtype, tensor->data, qm_tensor_count(tensor));
    const qm_status status = qm_spool_append(spool, &stored, padding, err);
    free(stored.data);
    return status;
}

static qm_status add_output(qm_results *results, size_t port, const qm_sample *sample,
                            const qm_tensor *tensor, qm_error *err)
{
    history *output = &results->outputs[port];
    if (results->samples == 0)
        *output = (history){.dtype = tensor->dtype, .first = tensor->shape};
    if (tensor->dtype != output->dtype || qm_dtype_size(tensor->dtype) == 0)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "output '%s' has no one type: %s, then %s",
                       results->ports[port].name, qm_dtype_name(output->dtype),
                       qm_dtype_name(tensor->dtype));
    note_shape(output, &tensor->shape, sample->rows);
    return spool_tensor(&results->spool, tensor, sample->padding, err);
}

qm_status qm_results_add(qm_results *results, const qm_sample *sample, const qm_tensor *outputs,
                         qm_error *err)
{
    if (results->join == QM_JOIN_NONE && results->samples > 0)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%s: takes only one sample", results->path);
    for (size_t i = 0; i < results->port_count; i++)
        QM_TRY_AT(add_output(results, i, sample, &outputs[i], err), err, "%s", results->path);
    results->samples++;
    results->items += sample->rows - sample->padding;
    return QM_OK;
}

/* ---- Joining them ---- */

static qm_status push_array(qm_results *results, const qm_npz_array *array, qm_error *err)
{
    return array->key && QM_PUSH(results->arrays, *array) ? QM_OK : QM_NOMEM(err);
}

/* For samples that do not fit into one array: NAME/0, NAME/1 and so on. */
static qm_status push_each_sample(qm_results *results, const qm_npz_array *whole, qm_error *err)
{
    for (size_t i = 0; i < results->samples; i++) {
        qm_npz_array part = *whole;
        qm_spool_entry entry;
        part.first += i * part.step;
        QM_TRY(qm_spool_find(&results->spool, part.first, &entry, err));
        part.key = qm_arena_printf(&results->arena, "%s/%zu", whole->key, i);
        part.shape = entry.shape;
        if (part.drops_padding)
            part.shape.dims[0] -= (int64_t)entry.padding;
        QM_TRY(push_array(results, &part, err));
    }
    return QM_OK;
}

static void add_first_axis(qm_shape *shape, size_t length)
{
    memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
    shape->dims[0] = (int64_t)length;
}

static qm_status push_output(qm_results *results, size_t port, qm_error *err)
{
    const history *output = &results->outputs[port];
    const bool by_rows = results->join == QM_JOIN_BATCH && !output->ignores_rows;
    qm_npz_array array = {.key = results->ports[port].name,
                          .dtype = stored_type(output->dtype),
                          .shape = output->first,
                          .first = port,
                          .step = results->port_count,
                          .drops_padding = by_rows};
    if (results->join == QM_JOIN_NONE)
        return push_array(results, &array, err);
    if (by_rows ? output->row_varies : output->shape_varies || array.shape.rank == QM_MAX_RANK)
        return push_each_sample(results, &array, err);
    if (by_rows)
        array.shape.dims[0] = (int64_t)results->items;
    else
        add_first_axis(&array.shape, results->samples);
    return push_array(results, &array, err);
}

/* A model may list one value as several outputs. */
static bool repeats_name(const qm_port *ports, size_t port)
{
    for (size_t i = 0; i < port; i++)
        if (qm_same(ports[i].name, ports[port].name))
            return true;
    return false;
}

static qm_status write_draft(qm_results *results, qm_draft *draft, qm_error *err)
{
    if (results->samples == 0 || results->port_count == 0)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "there are no results to write");
    results->arrays.count = 0;
    for (size_t i = 0; i < results->port_count; i++)
        if (!repeats_name(results->ports, i))
            QM_TRY(push_output(results, i, err));
    return qm_npz_write(draft, &results->spool, results->arrays.items, results->arrays.count, err);
}

static qm_status write_file(qm_results *results, qm_draft *draft, qm_error *err)
{
    QM_TRY(qm_draft_open(draft, results->path, err));
    QM_TRY_AT(write_draft(results, draft, err), err, "%s", results->path);
    return qm_draft_commit(draft, err);
}

qm_status qm_results_commit(qm_results *results, qm_error *err)
{
    qm_draft draft;
    const qm_status status = write_file(results, &draft, err);
    qm_draft_close(&draft);
    return status;
}
