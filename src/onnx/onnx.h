/* Reading and writing ONNX files. */
#ifndef QM_ONNX_ONNX_H
#define QM_ONNX_ONNX_H

#include "graph/module.h"

/* The graphs come back sorted, with every name resolved and the model's own functions inlined.
 * Operators are not looked at. */
qm_status qm_onnx_read(const char *path, qm_module **out, qm_error *err);
/* The same for bytes that outlive the module, which goes by `name`. */
qm_status qm_onnx_parse(qm_bytes bytes, const char *name, qm_module **out, qm_error *err);

/* Reads a file that holds one TensorProto. Release out->data and *name with free(). */
qm_status qm_onnx_read_tensor(const char *path, qm_tensor *out, char **name, qm_error *err);

/* With `external_data`, and always past 2 GB, large constants go to PATH.data. */
qm_status qm_onnx_write(const qm_module *module, const char *path, bool external_data,
                        qm_error *err);
/* `size` is qm_onnx_size(). */
qm_status qm_onnx_serialize(const qm_module *module, void *buffer, size_t size, qm_error *err);

/* Declares a value by its type and shape, as every input and output of a written graph must be. It
 * is an edit in the sense of graph/edit.h. */
void qm_onnx_declare(qm_value *value);

/* The size of the module as one file. */
qm_status qm_onnx_size(const qm_module *module, size_t *size, qm_error *err);

#endif
