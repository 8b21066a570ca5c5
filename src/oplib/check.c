#include "oplib/check.h"

#include "oplib/tensors.h"

/* Every text is one of this library's own, and far shorter than a message. */
static char *append(char *to, const char *text)
{
    while (*text)
        *to++ = *text++;
    *to = '\0';
    return to;
}

static char *append_number(char *to, size_t number)
{
    if (number >= 10)
        to = append_number(to, number / 10);
    *to = (char)('0' + number % 10);
    return to + 1;
}

void qm_refuse(const qm_checker *check, const char *name, size_t element, const char *cause)
{
    if (!check->err)
        return;
    char *end = append(append(append(check->err->message, check->op), ": "), name);
    if (element != QM_WHOLE)
        end = append(append_number(append(end, "["), element), "]");
    append(append(end, ": "), cause);
}

/* Of a type that some operator takes. */
static size_t element_size(const qm_tensor *tensor)
{
    static const uint8_t sizes[] = {
        [QM_UINT8] = 1, [QM_INT8] = 1,    [QM_UINT16] = 2,   [QM_INT16] = 2,   [QM_INT32] = 4,
        [QM_INT64] = 8, [QM_FLOAT16] = 2, [QM_BFLOAT16] = 2, [QM_FLOAT32] = 4, [QM_FLOAT64] = 8};
    return sizes[tensor->dtype];
}

/* An empty tensor's other dimensions must fit too, so that no product of them overflows. */
static bool has_valid_shape(const qm_tensor *tensor)
{
    const qm_shape *shape = &tensor->shape;
    ptrdiff_t size = (ptrdiff_t)element_size(tensor);
    bool valid = shape->rank >= 0 && shape->rank <= QM_MAX_RANK;
    for (int axis = 0; valid && axis < shape->rank; axis++) {
        const int64_t dim = shape->dims[axis];
        valid = dim == 0 || (dim > 0 && !__builtin_mul_overflow(size, dim, &size));
    }
    return valid;
}

static bool overlaps(const qm_checker *check, const qm_tensor *tensor, const qm_tensor *output)
{
    if (!output || (check->in_place && tensor->data == output->data))
        return false;
    const uintptr_t start = (uintptr_t)tensor->data, output_start = (uintptr_t)output->data;
    const size_t size = qm_elements_in(tensor) * element_size(tensor);
    const size_t output_size = qm_elements_in(output) * element_size(output);
    return size && output_size &&
           (start - output_start < output_size || output_start - start < size);
}

static const char *fault_of(const qm_checker *check, const qm_tensor *tensor, uint32_t types)
{
    if (!tensor)
        return "is missing";
    if ((unsigned)tensor->dtype >= 32 || !(types >> tensor->dtype & 1))
        return "has a type that the operator does not take";
    if (!has_valid_shape(tensor))
        return "has a rank or a dimension out of range";
    if (!tensor->data && qm_elements_in(tensor) > 0)
        return "has no data";
    if ((uintptr_t)tensor->data % element_size(tensor) != 0)
        return "is not aligned for its type";
    if (overlaps(check, tensor, check->outputs[0]) || overlaps(check, tensor, check->outputs[1]))
        return "overlaps an output";
    return NULL;
}

bool qm_require_input(const qm_checker *check, const char *name, const qm_tensor *tensor,
                      uint32_t types)
{
    const char *fault = fault_of(check, tensor, types);
    return qm_require(check, !fault, name, fault);
}

bool qm_require_output(qm_checker *check, const char *name, const qm_tensor *tensor, uint32_t types)
{
    if (!qm_require_input(check, name, tensor, types))
        return false;
    check->outputs[check->outputs[0] != NULL] = tensor;
    return true;
}

bool qm_require_range(const qm_checker *check, const char *name, int64_t min, int64_t max,
                      qm_code_type type)
{
    static const int32_t ends[][2] = {
        [QM_CODE_U8] = {0, UINT8_MAX},          [QM_CODE_S8] = {INT8_MIN, INT8_MAX},
        [QM_CODE_U16] = {0, UINT16_MAX},        [QM_CODE_S16] = {INT16_MIN, INT16_MAX},
        [QM_CODE_S32] = {INT32_MIN, INT32_MAX}, [QM_CODE_S64] = {INT32_MIN, INT32_MAX},
    };
    return qm_require(check, min <= max, name, "are not in order") &&
           qm_require(check, min >= ends[type][0] && max <= ends[type][1], name,
                      "do not fit the type of the codes");
}
