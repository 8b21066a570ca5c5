/* PNG through libpng, whose own handlers would print. */
#include <png.h>
#include <string.h>

#include "data/orientation.h"

static void on_error(png_structp png, const char *cause)
{
    qm_error_set(png_get_error_ptr(png), "cannot decode PNG: %s", cause);
    png_longjmp(png, 1);
}

/* Warnings are about chunks that hold no pixels, such as colour profiles. */
static void on_warning(png_structp png, const char *cause)
{
    (void)png, (void)cause;
}

static void on_read(png_structp png, png_bytep buffer, size_t size)
{
    qm_bytes *rest = png_get_io_ptr(png);
    if (size > rest->size)
        png_error(png, "the file is truncated");
    memcpy(buffer, rest->data, size);
    *rest = (qm_bytes){rest->data + size, rest->size - size};
}

/* Alpha is dropped, not blended, and gamma is ignored: models were trained on Pillow's pixels. */
static qm_status read_pixels(png_structp png, png_infop info, qm_image *out, qm_error *err)
{
    *out =
        (qm_image){NULL, png_get_image_height(png, info), png_get_image_width(png, info), QM_RGB};
    QM_TRY(qm_image_alloc(out, err));
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    const int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    for (int pass = 0; pass < passes; pass++)
        for (size_t y = 0; y < out->height; y++)
            png_read_row(png, out->pixels + y * out->width * QM_RGB, NULL);
    png_read_end(png, info);
    return QM_OK;
}

static int find_orientation(png_structp png, png_infop info)
{
    png_bytep exif = NULL;
    png_uint_32 size = 0;
    png_get_eXIf_1(png, info, &size, &exif);
    return qm_orientation_read((qm_bytes){exif, size});
}

/* Text and colour profiles come compressed, and a small file could fill the memory with them. */
static void set_limits(png_structp png)
{
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_AS_DEFAULT, (png_const_bytep) "eXIf", 1);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX); /* ours has a clearer message */
}

static qm_status decode(png_structp png, png_infop info, qm_image *out, int *orientation,
                        qm_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return QM_ERR_FORMAT;
    set_limits(png);
    png_read_info(png, info);
    QM_TRY(read_pixels(png, info, out, err));
    *orientation = find_orientation(png, info);
    return QM_OK;
}

qm_status qm_png_decode(qm_bytes file, qm_image *out, int *orientation, qm_error *err)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, on_read);
    const qm_status status = info ? decode(png, info, out, orientation, err) : QM_NOMEM(err);
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
