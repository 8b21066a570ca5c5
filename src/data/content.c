#include "data/content.h"

#include <string.h>

#include "base/magic.h"
#include "base/memory.h"

/* 0 for any other file. */
static unsigned content_of(qm_bytes start)
{
    static const struct {
        const char *mark;
        qm_content content;
    } signatures[] = {{"\x93NUMPY", QM_CONTENT_NPY},
                      {"PK\3\4", QM_CONTENT_NPZ},
                      {"PK\5\6", QM_CONTENT_NPZ},
                      {"\xff\xd8\xff", QM_CONTENT_JPEG},
                      {"\x89PNG", QM_CONTENT_PNG}};
    for (size_t i = 0; i < QM_COUNT(signatures); i++) {
        const size_t length = strlen(signatures[i].mark);
        if (start.size >= length && memcmp(start.data, signatures[i].mark, length) == 0)
            return signatures[i].content;
    }
    return 0;
}

static const char *describe(unsigned accepted)
{
    if (!(accepted & QM_CONTENT_IMAGE))
        return "NumPy data";
    return accepted & QM_CONTENT_ARRAYS ? "a .npy, .npz, .pb, JPEG or PNG file"
                                        : "a JPEG or PNG image";
}

qm_status qm_content_of_bytes(qm_bytes start, unsigned accepted, qm_content *out, qm_error *err)
{
    if (start.size == 0)
        return QM_FAIL(err, QM_ERR_FORMAT, "is empty");
    *out = (qm_content)content_of(start);
    if (*out & accepted)
        return QM_OK;
    QM_TRY(qm_refuse_known_format(start, describe(accepted), err));
    const bool needs_arrays = accepted & QM_CONTENT_ARRAYS && qm_is_text(start);
    return QM_FAIL(err, QM_ERR_FORMAT, "is not %s%s", describe(accepted),
                   needs_arrays ? " but text; save its tokens or numbers with numpy.savez" : "");
}

qm_status qm_content_of_file(const char *path, unsigned accepted, qm_content *out, qm_error *err)
{
    qm_bytes file;
    QM_TRY(qm_file_map(path, &file, err));
    const qm_status status = qm_content_of_bytes(file, accepted, out, err);
    qm_file_unmap(&file);
    QM_TRY_AT(status, err, "%s", path);
    return QM_OK;
}
