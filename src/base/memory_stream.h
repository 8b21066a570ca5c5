/* Printing into memory. open_memstream() would do, but when it cannot grow it loses text and does
 * not say so. */
#ifndef QM_BASE_MEMORY_STREAM_H
#define QM_BASE_MEMORY_STREAM_H

#include <stdio.h>

#include "base/memory.h"

/* It must not move while it is open. */
typedef struct {
    FILE *file;
    QM_VEC(char) text;
} qm_memory_stream;

qm_status qm_memory_stream_open(qm_memory_stream *stream, qm_error *err);
/* Gives all that was printed, to be released with free(), or NULL if there was no memory for it. */
char *qm_memory_stream_close(qm_memory_stream *stream);

#endif
