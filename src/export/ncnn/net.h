/* A model as ncnn's layers. Each has one result, a blob of at most four dimensions and no batch. A
 * tensor's blob has whatever shape its layer gave it, and is reshaped when a reader needs another.
 *
 * Building follows graph/edit.h: a lack of memory marks the module, and is checked once. */
#ifndef QM_EXPORT_NCNN_NET_H
#define QM_EXPORT_NCNN_NET_H

#include "export/float_model.h"

enum { QM_BLOB_RANK = 4, QM_MOST_LAYER_ARRAYS = 4 };

typedef struct {
    size_t layer; /* the one that makes it */
    qm_shape shape;
} qm_blob;

typedef struct {
    const float *numbers;
    size_t count;
} qm_ncnn_array;

typedef struct {
    const char *type, *name, *settings;
    const char *result;   /* the blob's name */
    const size_t *inputs; /* the layers that make them */
    size_t input_count, reader_count;
    qm_ncnn_array arrays[QM_MOST_LAYER_ARRAYS];
    size_t array_count;
    /* If the first array holds filters: how many. Such a layer can apply an activation. */
    size_t filter_count;
    const qm_encoding *input_codes, *weight_codes; /* of a layer that runs in int8 */
} qm_ncnn_layer;

typedef struct {
    const qm_float_model *model;
    QM_VEC(qm_ncnn_layer) layers;
    qm_blob *blobs;      /* by value id */
    qm_node *node;       /* the one that is being translated */
    qm_call call;        /* of that node */
    qm_ncnn_layer spare; /* stands in for a layer that found no memory */
} qm_net;

/* Each translates the net's node, and gives each of its outputs a blob with qm_net_bind(). */
typedef struct qm_translator {
    const char *op;
    qm_status (*translate)(qm_net *net, const struct qm_translator *row);
    const char *type, *settings; /* for rows that share a function */
} qm_translator;

/* Each family's table ends with a zeroed row. */
extern const qm_translator qm_ncnn_windows[], qm_ncnn_functions[], qm_ncnn_movers[];

/* The model's shapes are settled. Free `net->layers.items`, also after a failure. */
qm_status qm_net_build(qm_net *net, const qm_float_model *model, qm_error *err);

#define QM_NCNN_REFUSE(net, ...) QM_FAIL((net)->call.err, QM_ERR_UNSUPPORTED, __VA_ARGS__)
/* ncnn tells a float from an integer by its spelling, and reads at most 15 characters. */
#define QM_NCNN_FLOAT "%.8e"

/* Settings are words of the form id=value, each after a space. */
qm_blob qm_net_add(qm_net *net, const char *type, const qm_blob *inputs, size_t count,
                   qm_shape shape);
void qm_net_set(qm_net *net, qm_blob blob, const char *format, ...) QM_PRINTF(3, 4);
/* A layer of one input that keeps the shape. */
qm_blob qm_net_apply(qm_net *net, const char *type, qm_blob input, const char *settings);
void qm_net_store(qm_net *net, qm_blob blob, const float *numbers, size_t count);
qm_ncnn_layer *qm_net_layer(qm_net *net, qm_blob blob);
/* Writes the blob's shape as the settings of Input, MemoryData and Reshape. */
void qm_net_set_shape(qm_net *net, qm_blob blob);

qm_blob qm_net_reshape(qm_net *net, qm_blob blob, qm_shape shape);
/* An input of the node, which may be a constant, in this shape. */
qm_blob qm_net_read(qm_net *net, size_t input, qm_shape shape);
/* The same in whatever shape it has, for a layer that treats all elements alike. */
qm_blob qm_net_read_any(qm_net *net, size_t input);
void qm_net_bind(qm_net *net, const qm_value *value, qm_blob blob);
/* Binds the node's first output, and yields QM_OK. */
qm_status qm_net_yield(qm_net *net, qm_blob blob);

/* The usual blob for a tensor: without a batch of 1, and with surplus leading axes as one. */
qm_shape qm_blob_shape(const qm_shape *tensor);
/* A blob of at most three dimensions in which `*axis` is still one, and its place there. */
qm_shape qm_blob_around(const qm_shape *tensor, int *axis);
/* Channels, height and width of the node's first input. Refuses a batch. */
qm_status qm_net_planes(const qm_net *net, qm_shape *out);

#endif
