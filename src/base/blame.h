/* Other libraries do not always say that memory ran out: libzip may call the archive truncated, and
 * libjpeg the image corrupt. errno knows better. */
#ifndef QM_BASE_BLAME_H
#define QM_BASE_BLAME_H

#include <errno.h>

#include "base/error.h"

static inline qm_status qm_blame_memory(qm_status status, qm_error *err)
{
    return status != QM_OK && status != QM_ERR_NOMEM && errno == ENOMEM ? QM_NOMEM(err) : status;
}

/* Yields the status of `call`, or QM_ERR_NOMEM if it failed after an allocation did. */
#define QM_BLAMING_MEMORY(call, err) (errno = 0, qm_blame_memory(call, err))

#endif
