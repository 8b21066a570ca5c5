/* Making data files in the scratch folder, and reading samples back. */
#ifndef QM_TESTS_DATA_FILES_H
#define QM_TESTS_DATA_FILES_H

#include "base/file.h"
#include "data/data.h"
#include "data/image.h"
#include "support/check.h"

/* From "[?,3,8]", as qm_shape_text() writes it; "[...]" is an unknown rank. */
qm_shape shape_from_text(const char *text);

/* Each of these makes the folders in `name` too, and returns the file's path. */
const char *save_bytes(const char *name, const void *bytes, size_t size);
const char *save_text(const char *name, const char *text);
/* A .npy file of the given version with any text as its header. */
const char *save_raw_npy(const char *name, int version, const char *header, qm_bytes elements);
/* A .npy file whose elements count up from `first`. */
const char *save_ramp(const char *name, qm_dtype dtype, const char *shape, double first);
/* `members` holds pairs of an entry's name and the path of its file, then NULL. */
const char *save_zip(const char *name, bool deflate, const char *const *members);
/* The first `size` bytes of the file at `path`; a negative size counts from its end. */
const char *save_start_of(const char *name, const char *path, long size);

/* Of 1, 3 or 4 channels; the fourth is alpha in a PNG file and black in a JPEG file. */
const char *save_png(const char *name, const qm_image *image);
/* An `orientation` of 0 leaves EXIF out. */
const char *save_jpeg(const char *name, const qm_image *image, int orientation);
/* A small PNG file of one grey. */
const char *save_grey_png(const char *name, uint8_t grey);

qm_data *must_open(const char *path, const qm_port *ports, size_t count,
                   const qm_data_options *options);
qm_sample must_read(qm_data *data);
/* Opens the data and reads all of it, stopping at the first error. */
qm_status read_through(const char *path, const qm_port *ports, size_t count,
                       const qm_data_options *options, qm_error *err);
/* Fails unless the tensor's first `count` elements are these. */
void expect_elements(const qm_tensor *tensor, const double *want, size_t count, const char *why);

#endif
