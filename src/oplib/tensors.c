#include "oplib/tensors.h"

size_t qm_dims_product(const qm_tensor *tensor, int first, int end)
{
    size_t product = 1;
    for (int axis = first; axis < end; axis++)
        product *= (size_t)tensor->shape.dims[axis];
    return product;
}
