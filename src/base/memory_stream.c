#include "base/memory_stream.h"

#include <stdlib.h>

static ssize_t append(void *cookie, const char *bytes, size_t size)
{
    qm_memory_stream *stream = cookie;
    for (size_t i = 0; i < size; i++)
        if (!QM_PUSH(stream->text, bytes[i]))
            return 0;
    return (ssize_t)size;
}

qm_status qm_memory_stream_open(qm_memory_stream *stream, qm_error *err)
{
    *stream = (qm_memory_stream){
        .file = fopencookie(stream, "w", (cookie_io_functions_t){.write = append})};
    return stream->file ? QM_OK : QM_NOMEM(err);
}

char *qm_memory_stream_close(qm_memory_stream *stream)
{
    const bool printed = !ferror(stream->file);
    if (fclose(stream->file) == 0 && printed && QM_PUSH(stream->text, '\0'))
        return stream->text.items;
    free(stream->text.items);
    return NULL;
}
