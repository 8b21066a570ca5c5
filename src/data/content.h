/* Telling what a file holds from its first bytes, since names often lie. */
#ifndef QM_DATA_CONTENT_H
#define QM_DATA_CONTENT_H

#include "base/file.h"

/* Flags, so that a caller can accept several. */
typedef enum {
    QM_CONTENT_NPY = 1,
    QM_CONTENT_NPZ = 2,
    QM_CONTENT_JPEG = 4,
    QM_CONTENT_PNG = 8,
    QM_CONTENT_ARRAYS = QM_CONTENT_NPY | QM_CONTENT_NPZ,
    QM_CONTENT_IMAGE = QM_CONTENT_JPEG | QM_CONTENT_PNG
} qm_content;

/* Refuses what is not among `accepted`, saying what it is instead where that is known. */
qm_status qm_content_of_bytes(qm_bytes start, unsigned accepted, qm_content *out, qm_error *err);
/* The same for a file, which its errors name. */
qm_status qm_content_of_file(const char *path, unsigned accepted, qm_content *out, qm_error *err);

#endif
