/* Reading a file, or an entry of a zip archive, from front to back.
 *
 * Nothing is mapped, so the memory in use does not depend on how much has been read. */
#ifndef QM_DATA_STREAM_H
#define QM_DATA_STREAM_H

#include <stdio.h>
#include <zip.h>

#include "base/error.h"

/* Its errors give the cause; the caller knows the place. */
typedef struct {
    FILE *file;
    zip_file_t *entry;
    uint64_t left;
} qm_stream;

qm_status qm_stream_open_file(qm_stream *stream, const char *path, qm_error *err);
/* `left` is what the archive claims, and no more is ever unpacked. */
qm_status qm_stream_open_entry(qm_stream *stream, zip_t *archive, uint64_t index, qm_error *err);
/* Fails unless `size` more bytes are there. */
qm_status qm_stream_require(const qm_stream *stream, size_t size, qm_error *err);
qm_status qm_stream_read(qm_stream *stream, void *buffer, size_t size, qm_error *err);
/* Always called last. Accepts a zeroed stream. */
void qm_stream_close(qm_stream *stream);

#endif
