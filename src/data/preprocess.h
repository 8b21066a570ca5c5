/* Turning images into a model's input.
 *
 * Every setting comes down to three steps: scale the image against a box, take the centre at the
 * input's size (padding where the image falls short), and look each pixel up in a table. */
#ifndef QM_DATA_PREPROCESS_H
#define QM_DATA_PREPROCESS_H

#include "base/tensor.h"
#include "data/image.h"

#define QM_IMAGE_FLAGS                                                                             \
    "--preprocess imagenet|unit|raw, --resize, --crop, --letterbox, --mean, --std and --bgr"

typedef enum {
    QM_SCALE_NONE,
    QM_SCALE_STRETCH, /* to the box */
    QM_SCALE_COVER,   /* keep the aspect ratio; the box just fits into the image */
    QM_SCALE_CONTAIN  /* keep the aspect ratio; the image just fits into the box */
} qm_scaling;

typedef struct {
    qm_scaling scaling;
    size_t box[2], size[2]; /* {height, width} */
    uint8_t fill;           /* the grey of the padding */
    size_t channels;
    bool channels_last, bgr;
    float values[QM_RGB][UINT8_MAX + 1]; /* by the model's channel, then by pixel */
    qm_dtype dtype;                      /* of the result: uint8, or float32 for any float */
    qm_shape shape;                      /* of a batch of results */
} qm_image_plan;

bool qm_preprocess_is_set(const qm_data_options *options);

/* Keeps nothing of `port` and `options`. */
qm_status qm_preprocess_plan(const qm_port *port, const qm_data_options *options,
                             qm_image_plan *out, qm_error *err);

/* Fills one row of a batch from an image with the plan's number of channels. */
qm_status qm_preprocess_apply(const qm_image_plan *plan, const qm_image *image, void *out,
                              qm_error *err);

#endif
