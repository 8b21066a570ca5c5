#include "ops/keys.h"

#include <math.h>
#include <string.h>

/* The bits of a double, less its sign, grow with its magnitude. */
static int64_t real_key(double value)
{
    const double magnitude = fabs(value);
    int64_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return isnan(value) ? INT64_MAX : value < 0 ? -bits : bits;
}

void qm_sort_keys(const qm_tensor *tensor, size_t first, size_t stride, size_t count, int64_t *keys)
{
    const float *floats = tensor->data;
    if (tensor->dtype == QM_FLOAT32)
        for (size_t i = 0; i < count; i++)
            keys[i] = real_key(floats[first + i * stride]);
    else if (qm_dtype_is_float(tensor->dtype))
        for (size_t i = 0; i < count; i++)
            keys[i] = real_key(qm_tensor_double(tensor, first + i * stride));
    else
        for (size_t i = 0; i < count; i++)
            keys[i] = qm_tensor_int(tensor, first + i * stride) ^ qm_order_flip(tensor->dtype);
}
