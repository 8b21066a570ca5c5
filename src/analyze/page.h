/* A comparison as one HTML page, with no script and no other file. */
#ifndef QM_ANALYZE_PAGE_H
#define QM_ANALYZE_PAGE_H

#include "base/memory.h"

/* Sets `html`, from `arena`. The comparison is one of qm_compare_modules(), with layers. */
qm_status qm_write_page(qm_comparison *comparison, const char *original, const char *quantized,
                        qm_arena *arena, qm_error *err);

#endif
