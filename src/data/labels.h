/* The true classes of a source's items. */
#ifndef QM_DATA_LABELS_H
#define QM_DATA_LABELS_H

#include "data/data.h"

/* Reads lines of `name class` for images, or one class per item in order. *classes gets
 * qm_data_row_count() numbers, none negative, in the source's order; release it with free(). */
qm_status qm_labels_read(const char *path, const qm_data *data, int64_t **classes, qm_error *err);

#endif
