#include "data/image.h"

#include "base/blame.h"
#include "base/memory.h"
#include "data/content.h"
#include "data/orientation.h"

enum { MAX_PIXELS = 1 << 27, MAX_SIDE = 1 << 20 };

qm_status qm_image_alloc(qm_image *image, qm_error *err)
{
    size_t count;
    if (__builtin_mul_overflow(image->height, image->width, &count) || count > MAX_PIXELS)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "%zux%zu pixels are more than the limit of %d",
                       image->height, image->width, MAX_PIXELS);
    if (QM_MAX(image->height, image->width) > MAX_SIDE)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "%zux%zu pixels have a side past the limit of %d",
                       image->height, image->width, MAX_SIDE);
    image->pixels = qm_alloc_aligned(count * image->channels);
    return image->pixels ? QM_OK : QM_NOMEM(err);
}

/* The luma of ITU-R BT.601 in 16-bit fixed point, which is what Pillow's "L" mode holds. */
static void make_grey(qm_image *image)
{
    const size_t count = image->height * image->width;
    const uint8_t *rgb = image->pixels;
    for (size_t i = 0; i < count; i++, rgb += QM_RGB)
        image->pixels[i] =
            (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
    image->channels = 1;
}

static qm_status decode(qm_bytes file, size_t channels, qm_image *out, qm_error *err)
{
    qm_content content;
    int orientation = QM_UPRIGHT;
    QM_TRY(qm_content_of_bytes(file, QM_CONTENT_IMAGE, &content, err));
    QM_TRY(content == QM_CONTENT_JPEG ? qm_jpeg_decode(file, out, &orientation, err)
                                      : qm_png_decode(file, out, &orientation, err));
    if (channels == 1)
        make_grey(out);
    return qm_orientation_apply(out, orientation, err);
}

qm_status qm_image_load(const char *path, size_t channels, qm_image *out, qm_error *err)
{
    *out = (qm_image){0};
    qm_bytes file;
    QM_TRY(qm_file_map(path, &file, err));
    const qm_status status = QM_BLAMING_MEMORY(decode(file, channels, out, err), err);
    qm_file_unmap(&file);
    QM_TRY_AT(status, err, "%s", path);
    return QM_OK;
}
