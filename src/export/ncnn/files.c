/* ncnn's files: the int8 model, and the float one with the table from which ncnn2int8 makes it.
 * Their scales are the reciprocals of ours. */
#include <math.h>
#include <stdlib.h>

#include "export/job.h"
#include "export/ncnn/net.h"
#include "export/plain_convs.h"
#include "export/shapes.h"

typedef struct {
    const qm_net *net;
    bool int8;
    size_t *served; /* by layer: how many of its readers are written */
} edition;

static bool runs_in_int8(const edition *e, const qm_ncnn_layer *layer)
{
    return e->int8 && layer->weight_codes;
}

static float inverse_scale(const qm_encoding *encoding, size_t channel)
{
    return 1 / qm_channel_map(encoding, channel).scale;
}

/* ---- The layers ---- */

/* A blob has one reader, so a Split copies it for each. No tensor's name has a '#'. */
static void print_blob(FILE *stream, const qm_ncnn_layer *source, size_t reader)
{
    (void)fprintf(stream, " %s", source->result);
    if (source->reader_count > 1)
        (void)fprintf(stream, "#%zu", reader);
}

static void print_layer(FILE *stream, const edition *e, const qm_ncnn_layer *layer)
{
    (void)fprintf(stream, "%-20s %s%s %zu 1", layer->type,
                  layer->name ? layer->name : layer->result, layer->name ? "" : "#",
                  layer->input_count);
    for (size_t i = 0; i < layer->input_count; i++)
        print_blob(stream, &e->net->layers.items[layer->inputs[i]], e->served[layer->inputs[i]]++);
    (void)fprintf(stream, " %s%s", layer->result, layer->settings);
    if (runs_in_int8(e, layer))
        (void)fputs(qm_same(layer->type, "ConvolutionDepthWise") ? " 8=1" : " 8=2", stream);
    if (layer->reader_count > 1) {
        (void)fprintf(stream, "\n%-20s %s#split 1 %zu %s", "Split", layer->result,
                      layer->reader_count, layer->result);
        for (size_t i = 0; i < layer->reader_count; i++)
            print_blob(stream, layer, i);
    }
    (void)fputc('\n', stream);
}

static void print_layers(FILE *stream, const void *subject)
{
    const edition *e = subject;
    const size_t count = e->net->layers.count;
    size_t splits = 0, copies = 0;
    for (size_t i = 0; i < count; i++) {
        const size_t readers = e->net->layers.items[i].reader_count;
        splits += readers > 1;
        copies += readers > 1 ? readers : 0;
        e->served[i] = 0;
    }
    (void)fprintf(stream, "7767517\n%zu %zu\n", count + splits, count + copies);
    for (size_t i = 0; i < count; i++)
        print_layer(stream, e, &e->net->layers.items[i]);
}

/* ---- Their data ---- */

static void put_word(FILE *stream, uint32_t word)
{
    (void)fwrite(&word, sizeof word, 1, stream);
}

static void put_float(FILE *stream, float number)
{
    (void)fwrite(&number, sizeof number, 1, stream);
}

static void put_codes(FILE *stream, const qm_ncnn_layer *layer)
{
    const qm_ncnn_array *weights = layer->arrays;
    const size_t depth = weights->count / layer->filter_count;
    for (size_t i = 0; i < weights->count; i++) {
        const float scale = qm_channel_map(layer->weight_codes, i / depth).scale;
        (void)putc((uint8_t)lrintf(weights->numbers[i] / scale), stream);
    }
    for (size_t i = weights->count; i % sizeof(uint32_t) != 0; i++)
        (void)putc(0, stream);
}

static void put_layer(FILE *stream, const qm_ncnn_layer *layer, bool int8)
{
    enum { FLOAT_TAG = 0, INT8_TAG = 0x000D4B38 };
    if (layer->filter_count > 0) {
        put_word(stream, int8 ? INT8_TAG : FLOAT_TAG);
        if (int8)
            put_codes(stream, layer);
    }
    for (size_t i = int8; i < layer->array_count; i++)
        (void)fwrite(layer->arrays[i].numbers, sizeof(float), layer->arrays[i].count, stream);
    if (!int8)
        return;
    for (size_t c = 0; c < layer->filter_count; c++)
        put_float(stream, inverse_scale(layer->weight_codes, c));
    put_float(stream, inverse_scale(layer->input_codes, 0));
}

static void put_data(FILE *stream, const void *subject)
{
    const edition *e = subject;
    for (size_t i = 0; i < e->net->layers.count; i++)
        put_layer(stream, &e->net->layers.items[i], runs_in_int8(e, &e->net->layers.items[i]));
}

/* ---- The table ---- */

static void print_table(FILE *stream, const void *subject)
{
    const qm_net *net = subject;
    const qm_ncnn_layer *layers = net->layers.items;
    for (size_t i = 0; i < net->layers.count; i++) {
        if (!layers[i].weight_codes)
            continue;
        (void)fprintf(stream, "%s_param_0", layers[i].name);
        for (size_t c = 0; c < layers[i].filter_count; c++)
            (void)fprintf(stream, " %.9g", inverse_scale(layers[i].weight_codes, c));
        (void)fputc('\n', stream);
    }
    for (size_t i = 0; i < net->layers.count; i++)
        if (layers[i].weight_codes)
            (void)fprintf(stream, "%s %.9g\n", layers[i].name,
                          inverse_scale(layers[i].input_codes, 0));
}

/* ---- The whole ---- */

static qm_status fix_input(qm_value *input, qm_error *err)
{
    qm_shape *shape = &input->tensor.shape;
    if (shape->rank > 0 && shape->dims[0] == QM_UNKNOWN)
        shape->dims[0] = 1;
    if (qm_shape_is_known(shape))
        return QM_OK;
    return QM_FAIL(err, QM_ERR_ARGUMENT, "input '%s' has shape %s; give its sizes with --shape",
                   input->name, qm_shape_text(shape).text);
}

static qm_status prepare(qm_export_job *job)
{
    static const qm_capacity capacity = {.symmetric_activations = true, .symmetric_weights = true};
    /* The table's reader takes every key with "_param_" in it for that of weights. */
    static const qm_name_rule names = {.words = true, .forbidden = "#", .reserved = "_param"};
    qm_float_model *model = &job->floats;
    QM_TRY(qm_job_open_floats(job, &capacity));
    /* A layer in groups could have one scale for each group only. */
    QM_TRY(qm_split_groups(model, job->err));
    for (size_t i = 0; i < model->graph->inputs.count; i++)
        QM_TRY(fix_input(model->graph->inputs.items[i], job->err));
    QM_TRY(qm_settle_shapes(model->graph, job->err));
    return qm_job_fit_names(job, &names);
}

static qm_status write_files(qm_export_job *job, const qm_net *net)
{
    size_t *served = qm_module_alloc(job->floats.module, net->layers.count, sizeof *served);
    if (!served)
        return QM_NOMEM(job->err);
    const edition int8 = {net, true, served}, floats = {net, false, served};
    QM_TRY(qm_job_print(job, "param", ".param", print_layers, &int8));
    QM_TRY(qm_job_print(job, "bin", ".bin", put_data, &int8));
    QM_TRY(qm_job_print(job, "float_param", ".float.param", print_layers, &floats));
    QM_TRY(qm_job_print(job, "float_bin", ".float.bin", put_data, &floats));
    return qm_job_print(job, "table", ".table", print_table, net);
}

qm_status qm_write_ncnn(qm_export_job *job)
{
    QM_TRY(prepare(job));
    qm_net net;
    qm_status status = qm_net_build(&net, &job->floats, job->err);
    if (status == QM_OK)
        status = write_files(job, &net);
    free(net.layers.items);
    return status;
}
