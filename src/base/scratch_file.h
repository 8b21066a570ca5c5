/* Memory that the system may write out to a temporary file, and so need not keep. */
#ifndef QM_BASE_SCRATCH_FILE_H
#define QM_BASE_SCRATCH_FILE_H

#include "base/error.h"

/* Zeros to write to, in a file without a name in $TMPDIR or /tmp. qm_file_unmap() releases them. */
qm_status qm_map_scratch_file(size_t size, void **out, qm_error *err);

#endif
