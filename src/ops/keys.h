/* Sort keys, so that what orders elements is written once for all types. */
#ifndef QM_OPS_KEYS_H
#define QM_OPS_KEYS_H

#include "base/tensor.h"

/* Gives `count` elements, `stride` apart from element `first` on, keys that compare as they do.
 * The two zeros have one key. So have all NaNs, which count as larger than any number. */
void qm_sort_keys(const qm_tensor *tensor, size_t first, size_t stride, size_t count,
                  int64_t *keys);

#endif
