#include "analyze/numbers.h"

#include <stdlib.h>

#include "data/values.h"
#include "ops/ports.h"

qm_status qm_numbers_init(qm_numbers *numbers, const qm_graph *graph, qm_error *err)
{
    const size_t inputs = graph->inputs.count, count = inputs + graph->outputs.count;
    numbers->ports = QM_NEW(&numbers->arena, qm_port, count);
    numbers->tensors = QM_NEW(&numbers->arena, qm_tensor, count);
    numbers->converted = QM_NEW(&numbers->arena, void *, count);
    if (!numbers->ports || !numbers->tensors || !numbers->converted)
        return QM_NOMEM(err);
    numbers->input_count = inputs;
    numbers->count = count;
    for (size_t i = 0; i < count; i++)
        numbers->ports[i] =
            qm_port_of(i < inputs ? graph->inputs.items[i] : graph->outputs.items[i - inputs]);
    return QM_OK;
}

static qm_status convert(qm_numbers *numbers, size_t at, const qm_tensor *given, qm_error *err)
{
    const qm_port *port = &numbers->ports[at];
    qm_tensor *tensor = &numbers->tensors[at];
    const bool is_input = at < numbers->input_count;
    *tensor = *given;
    if (port->scale == 0 || qm_dtype_is_float(given->dtype) != is_input)
        return QM_OK;
    free(numbers->converted[at]);
    const qm_status status =
        (is_input ? qm_values_encode : qm_values_decode)(port, given, tensor, err);
    numbers->converted[at] = tensor->data;
    return status;
}

qm_status qm_numbers_run(qm_numbers *numbers, qm_engine *engine, const qm_tensor *inputs,
                         const qm_tensor **outputs, qm_error *err)
{
    const qm_tensor *results;
    for (size_t i = 0; i < numbers->input_count; i++)
        QM_TRY(convert(numbers, i, &inputs[i], err));
    QM_TRY(qm_engine_run(engine, numbers->tensors, &results, err));
    for (size_t i = numbers->input_count; i < numbers->count; i++)
        QM_TRY(convert(numbers, i, &results[i - numbers->input_count], err));
    *outputs = numbers->tensors + numbers->input_count;
    return QM_OK;
}

void qm_numbers_free(qm_numbers *numbers)
{
    for (size_t i = 0; i < numbers->count; i++)
        free(numbers->converted[i]);
    qm_arena_free(&numbers->arena);
}
