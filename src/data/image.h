/* Pictures in memory, and decoding them from files. */
#ifndef QM_DATA_IMAGE_H
#define QM_DATA_IMAGE_H

#include "base/file.h"

enum { QM_RGB = 3 };

/* Dense rows of 8-bit pixels. Release `pixels` with free(), even after a failure. */
typedef struct {
    uint8_t *pixels;
    size_t height, width, channels;
} qm_image;

/* Gives the image uninitialized pixels. Refuses more than any photograph has. */
qm_status qm_image_alloc(qm_image *image, qm_error *err);

/* Decodes a JPEG or PNG file, upright, as grey (1 channel) or RGB (3). Errors name the file. */
qm_status qm_image_load(const char *path, size_t channels, qm_image *out, qm_error *err);

/* Both give RGB, and the EXIF orientation that is still to be applied. */
qm_status qm_jpeg_decode(qm_bytes file, qm_image *out, int *orientation, qm_error *err);
qm_status qm_png_decode(qm_bytes file, qm_image *out, int *orientation, qm_error *err);

#endif
