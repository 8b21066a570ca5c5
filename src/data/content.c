#include "data/content.h"

#include <string.h>

#include "base/memory.h"

typedef struct {
    const char *magic, *description;
    unsigned content; /* 0 for what is only recognized in order to name it */
} signature;

static const signature signatures[] = {
    {"\x93NUMPY", "a .npy file", QM_CONTENT_NPY},
    {"PK\3\4", "a zip archive", QM_CONTENT_NPZ},
    {"PK\5\6", "an empty zip archive", QM_CONTENT_NPZ},
    {"\xff\xd8\xff", "a JPEG image", QM_CONTENT_JPEG},
    {"\x89PNG", "a PNG image", QM_CONTENT_PNG},
    {"version https://git-lfs", "a Git LFS pointer (fetch its file with 'git lfs pull')", 0},
    {"\x80\2", "a Python pickle", 0},
    {"\x80\3", "a Python pickle", 0},
    {"\x80\4", "a Python pickle", 0},
    {"\x80\5", "a Python pickle", 0},
    {"\x89HDF", "an HDF5 file", 0},
    {"GIF8", "a GIF image", 0},
    {"RIFF", "a WebP image or another RIFF file", 0},
};

static const signature *find_signature(qm_bytes start)
{
    for (size_t i = 0; i < QM_COUNT(signatures); i++) {
        const size_t length = strlen(signatures[i].magic);
        if (start.size >= length && memcmp(start.data, signatures[i].magic, length) == 0)
            return &signatures[i];
    }
    return NULL;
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
    const signature *found = find_signature(start);
    if (!found)
        return QM_FAIL(err, QM_ERR_FORMAT, "is not %s", describe(accepted));
    if (!(found->content & accepted))
        return QM_FAIL(err, QM_ERR_FORMAT, "is %s, not %s", found->description, describe(accepted));
    *out = (qm_content)found->content;
    return QM_OK;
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
