#include "base/magic.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static const char pytorch[] = "a PyTorch file", pickle[] = "a Python pickle";

/* Each mark is long enough that no labels file begins with it by chance. */
static const struct {
    size_t offset;
    const char *mark;
    size_t size;
    qm_file_format format;
} formats[] = {
    {0,
     BYTES("version https://git-lfs"),
     {"a Git LFS pointer (fetch its file with 'git lfs pull')", false}},
    {0, BYTES("<!DOCTYPE html"), {"a web page", false}},
    {0, BYTES("<!doctype html"), {"a web page", false}},
    {0, BYTES("qmill statistics\n"), {"a file of 'qmill calibrate'", false}},
    {0, BYTES("\x93NUMPY"), {"a NumPy array", false}},
    {0, BYTES("PK\3\4"), {"a zip archive", true}},
    {0, BYTES("PK\5\6"), {"an empty zip archive", false}},
    {0, BYTES("\x1f\x8b"), {"a gzip archive", false}},
    {0, BYTES("\x80\2\x8a\x0a\x6c\xfc\x9c\x46"), {pytorch, true}}, /* before version 1.6 */
    {0, BYTES("\x80\2"), {pickle, true}},
    {0, BYTES("\x80\3"), {pickle, true}},
    {0, BYTES("\x80\4"), {pickle, true}},
    {0, BYTES("\x80\5"), {pickle, true}},
    {2, BYTES("\0\0TFL3"), {"a TensorFlow Lite model", true}},
    {2, BYTES("\0\0ET12"), {"an ExecuTorch program", true}},
    {4, BYTES("\0\0\0\0{\""), {"a safetensors file", true}},
    {0, BYTES("GGUF\3"), {"a GGUF model", true}},
    {0, BYTES("\x89HDF"), {"an HDF5 file, such as a Keras model", true}},
    {0, BYTES("\xff\xd8\xff"), {"a JPEG image", false}},
    {0, BYTES("\x89PNG"), {"a PNG image", false}},
    {0, BYTES("GIF87a"), {"a GIF image", false}},
    {0, BYTES("GIF89a"), {"a GIF image", false}},
    {0, BYTES("II*\0"), {"a TIFF image", false}},
    {0, BYTES("MM\0*"), {"a TIFF image", false}},
    {4, BYTES("ftypheic"), {"a HEIC image", false}},
    {4, BYTES("ftypavif"), {"an AVIF image", false}},
    {8, BYTES("WEBPVP8"), {"a WebP image", false}},
    {8, BYTES("WAVEfmt "), {"a WAV recording", false}},
};

static bool has_mark(qm_bytes file, size_t offset, const char *mark, size_t size)
{
    return file.size >= offset + size && memcmp(file.data + offset, mark, size) == 0;
}

/* PyTorch writes zip archives, which differ from others in the name of their first entry. */
static bool is_pytorch(qm_bytes file)
{
    enum { NAME_LENGTH_AT = 26, NAME_AT = 30 };
    static const char *const endings[] = {"/data.pkl", "/data/0"};
    if (file.size < NAME_AT || !has_mark(file, 0, BYTES("PK\3\4")))
        return false;
    const size_t length = file.data[NAME_LENGTH_AT] | (size_t)file.data[NAME_LENGTH_AT + 1] << 8;
    for (size_t i = 0; i < QM_COUNT(endings); i++) {
        const size_t size = strlen(endings[i]);
        if (length >= size && has_mark(file, NAME_AT + length - size, endings[i], size))
            return true;
    }
    return false;
}

qm_file_format qm_file_format_of(qm_bytes start)
{
    if (is_pytorch(start))
        return (qm_file_format){pytorch, true};
    for (size_t i = 0; i < QM_COUNT(formats); i++)
        if (has_mark(start, formats[i].offset, formats[i].mark, formats[i].size))
            return formats[i].format;
    return (qm_file_format){0};
}

bool qm_is_text(qm_bytes start)
{
    enum { LOOKED_AT = 4096 };
    for (size_t i = 0; i < QM_MIN(start.size, LOOKED_AT); i++)
        if (start.data[i] < ' ' && !isspace(start.data[i]))
            return false;
    return true;
}

qm_status qm_refuse_known_format(qm_bytes start, const char *wanted, qm_error *err)
{
    const char *name = qm_file_format_of(start).name;
    return name ? QM_FAIL(err, QM_ERR_FORMAT, "is %s, not %s", name, wanted) : QM_OK;
}
