#include "export/codegen/operand.h"

#include "engine/steps/steps.h"
#include "export/codegen/route.h"
#include "export/codegen/spelling.h"
#include "ops/rules.h"

qm_operand *qm_operand_of(qm_program *p, const qm_value *value)
{
    qm_operand *operand = &p->operands[value->id];
    if (operand->tensor.dtype == QM_UNDEFINED)
        operand->tensor = p->plan.slots[value->id].tensor;
    return operand;
}

qm_operand qm_new_operand(qm_program *p, const qm_tensor *like, bool channels_last)
{
    return (qm_operand){{like->dtype, like->shape, NULL},
                        qm_add_buffer(p, like->dtype, qm_tensor_count(like)),
                        .channels_last = channels_last};
}

qm_pointer qm_new_output(qm_program *p, bool channels_last)
{
    qm_operand *output = qm_output_operand(p);
    *output = qm_new_operand(p, &output->tensor, channels_last);
    return output->pointer;
}

static int32_t *transposed(qm_program *p, const int32_t *places, const qm_shape *shape,
                           bool to_channels_last)
{
    const size_t count = qm_shape_count(shape), channels = (size_t)shape->dims[1];
    const size_t pixels = qm_shape_span(shape, 2, shape->rank);
    const size_t rows = to_channels_last ? channels : pixels, columns = channels * pixels / rows;
    int32_t *result = places ? qm_program_alloc(p, count, sizeof *result) : NULL;
    for (size_t at = 0; result && at < count; at += rows * columns)
        qm_transpose(rows, columns, sizeof *result, places + at, columns, result + at, rows);
    return result;
}

const int32_t *qm_places_of(qm_program *p, const qm_operand *operand)
{
    if (operand->places)
        return operand->places;
    const qm_shape *shape = &operand->tensor.shape;
    const size_t count = qm_shape_count(shape);
    int32_t *places = qm_program_alloc(p, count, sizeof *places);
    for (size_t i = 0; places && i < count; i++)
        places[i] = (int32_t)i + 1;
    return operand->channels_last && qm_layout_matters(shape) ? transposed(p, places, shape, false)
                                                              : places;
}

static const int32_t *places_in_layout(qm_program *p, const qm_operand *operand, bool channels_last)
{
    const int32_t *places = qm_places_of(p, operand);
    const qm_shape *shape = &operand->tensor.shape;
    return channels_last && qm_layout_matters(shape) ? transposed(p, places, shape, true) : places;
}

qm_operand qm_expand(qm_program *p, const qm_operand *operand, const qm_shape *shape)
{
    qm_operand result = *operand;
    const size_t count = qm_shape_count(shape);
    const int32_t *from = qm_places_of(p, operand);
    int32_t *places = qm_program_alloc(p, count, sizeof *places);
    for (size_t i = 0; from && places && i < count; i++)
        places[i] = from[qm_broadcast_index(&operand->tensor.shape, shape, i)];
    result.tensor.shape = *shape;
    result.places = places;
    return result;
}

/* How many elements lie right after the one before. */
static size_t count_neighbours(const int32_t *places, size_t count)
{
    size_t neighbours = 0;
    for (size_t i = 1; places && i < count; i++)
        neighbours += places[i - 1] && places[i] == places[i - 1] + 1;
    return neighbours;
}

bool qm_prefers_channels_last(qm_program *p, const qm_operand *operand)
{
    const size_t count = qm_tensor_count(&operand->tensor);
    if (operand->tensor.data || !qm_layout_matters(&operand->tensor.shape))
        return false;
    if (!operand->places)
        return operand->channels_last;
    return count_neighbours(places_in_layout(p, operand, true), count) >=
           count_neighbours(operand->places, count);
}

static bool is_all_padding(const int32_t *places, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (places[i])
            return false;
    return true;
}

static qm_pointer store_constant(qm_program *p, const qm_operand *operand, const int32_t *places)
{
    const qm_tensor *tensor = &operand->tensor;
    const size_t count = qm_tensor_count(tensor), size = qm_dtype_size(tensor->dtype);
    uint8_t *data = qm_program_alloc(p, count, size);
    qm_buffer *buffer = qm_program_alloc(p, 1, sizeof *buffer);
    if (!data || !buffer)
        return (qm_pointer){0};
    for (size_t i = 0; i < count; i++) {
        if (places[i] && tensor->data)
            memcpy(data + i * size, (const uint8_t *)tensor->data + (size_t)(places[i] - 1) * size,
                   size);
        else if (operand->padding)
            memcpy(data + i * size, operand->padding, size);
    }
    const qm_array array = {.dtype = tensor->dtype, .data = data, .count = count};
    *buffer = (qm_buffer){QM_IN_FLASH, qm_add_array(p, "constant", array), .dtype = tensor->dtype};
    return (qm_pointer){.buffer = buffer};
}

static qm_pointer copy_in_order(qm_program *p, const qm_operand *operand, const int32_t *places,
                                bool channels_last)
{
    const qm_tensor *tensor = &operand->tensor;
    qm_pointer from = operand->pointer;
    const qm_pointer to = qm_add_buffer(p, tensor->dtype, qm_tensor_count(tensor));
    size_t skipped;
    const char *route = qm_add_route(p, tensor, places, operand->padding, &skipped);
    from.start += skipped;
    const char *comment =
        qm_format_text(p, "Put %s in order%s", qm_shape_text(&tensor->shape).text,
                       channels_last && qm_layout_matters(&tensor->shape) ? ", channels last" : "");
    qm_add_statement(p, (qm_statement){comment, qm_format_text(p, "qm_move(&%s, $a, $y);", route),
                                       to, .reads = {from}});
    return to;
}

qm_pointer qm_fetch(qm_program *p, qm_operand *operand, bool channels_last)
{
    const qm_tensor tensor = operand->tensor;
    const size_t count = qm_tensor_count(&tensor);
    if (!tensor.data && !operand->places &&
        (operand->channels_last == channels_last || !qm_layout_matters(&tensor.shape)))
        return operand->pointer;
    const int32_t *places = places_in_layout(p, operand, channels_last);
    if (p->out_of_memory)
        return (qm_pointer){0};
    if (tensor.data || is_all_padding(places, count))
        return store_constant(p, operand, places);

    qm_pointer pointer = operand->pointer;
    if (count_neighbours(places, count) == count - 1)
        pointer.start += (size_t)places[0] - 1;
    else
        pointer = copy_in_order(p, operand, places, channels_last);
    /* Later readers take the copy, so that the original need not live on. */
    *operand = (qm_operand){tensor, pointer, .channels_last = channels_last};
    return pointer;
}
