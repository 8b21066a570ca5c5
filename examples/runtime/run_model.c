/* Runs a model of one input on a file of raw elements, and prints its first output, a number a
 * line. It needs only the runtime, so it also links with a build that has QMILL_RUNTIME_ONLY.
 *
 *   run_model MODEL.onnx INPUT.bin        (NumPy's tofile() writes such a file) */
#include <stdio.h>
#include <stdlib.h>

#include <qmill/qmill.h>

static qm_status fail(qm_error *err, const char *name, const char *cause)
{
    (void)snprintf(err->message, sizeof err->message, "%s: %s", name, cause);
    return QM_ERR_DATA;
}

static size_t element_count(const qm_shape *shape)
{
    size_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->dims[axis];
    return count;
}

static bool holds_numbers(const qm_port *port)
{
    return port->dtype == QM_FLOAT32 || port->scale > 0;
}

/* Symbolic dimensions are taken as 1. The caller frees input->data. */
static qm_status read_input(const char *path, const qm_port *port, qm_tensor *input, qm_error *err)
{
    *input = (qm_tensor){port->dtype, port->shape, NULL};
    for (int axis = 0; axis < port->shape.rank; axis++)
        if (port->shape.dims[axis] == QM_UNKNOWN)
            input->shape.dims[axis] = 1;
    const size_t count = element_count(&input->shape), size = port->scale > 0 ? 1 : sizeof(float);
    FILE *file = fopen(path, "rb");
    if (!file)
        return fail(err, path, "cannot open it");
    input->data = calloc(count, size);
    const bool whole =
        input->data && fread(input->data, size, count, file) == count && fgetc(file) == EOF;
    (void)fclose(file);
    return whole ? QM_OK : fail(err, path, "it does not have the size of the model's input");
}

static float number_at(const qm_port *port, const qm_tensor *output, size_t i)
{
    if (output->dtype == QM_FLOAT32)
        return ((const float *)output->data)[i];
    const int code = output->dtype == QM_INT8 ? ((const int8_t *)output->data)[i]
                                              : ((const uint8_t *)output->data)[i];
    return port->scale * (float)(code - port->zero_point);
}

static qm_status run(const qm_model *model, const char *input_path, qm_error *err)
{
    const qm_port *in = qm_model_input(model, 0), *out = qm_model_output(model, 0);
    if (!in || !out || !holds_numbers(in) || !holds_numbers(out))
        return fail(err, qm_model_file(model, 0), "this example takes float32 or 8-bit codes");

    qm_session *session;
    qm_tensor input = {0};
    const qm_tensor *outputs = NULL;
    qm_status status = qm_session_create(model, NULL, &session, err);
    if (status == QM_OK)
        status = read_input(input_path, in, &input, err);
    if (status == QM_OK)
        status = qm_session_run(session, &input, 1, &outputs, err);
    for (size_t i = 0; status == QM_OK && i < element_count(&outputs->shape); i++)
        printf("%.9g\n", number_at(out, outputs, i));
    free(input.data);
    qm_session_free(session);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        (void)fputs("usage: run_model MODEL.onnx INPUT.bin\n", stderr);
        return 2;
    }
    qm_error err;
    qm_model *model;
    qm_status status = qm_model_load(argv[1], &model, &err);
    if (status == QM_OK)
        status = run(model, argv[2], &err);
    if (status != QM_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    qm_model_free(model);
    return status != QM_OK;
}
