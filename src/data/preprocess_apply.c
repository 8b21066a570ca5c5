/* Carrying out an image plan. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "data/preprocess.h"
#include "data/resample.h"

enum { HEIGHT, WIDTH };

/* Covering rounds down, as torchvision does; a letterbox rounds to nearest, as YOLO does. */
static size_t scaled_length(const qm_image_plan *plan, const qm_image *image, int side)
{
    const size_t lengths[] = {image->height, image->width};
    if (plan->scaling == QM_SCALE_NONE)
        return lengths[side];
    if (plan->scaling == QM_SCALE_STRETCH)
        return plan->box[side];
    /* The length at which the other side would just meet the box. */
    const double other = (double)plan->box[!side] * (double)lengths[side] / (double)lengths[!side];
    if (plan->scaling == QM_SCALE_COVER)
        return (size_t)fmax(other, (double)plan->box[side]);
    return (size_t)fmin(fmax(rint(other), 1), (double)plan->box[side]);
}

/* torchvision rounds an odd margin's half to even. */
static qm_window centre_window(const qm_image_plan *plan, const qm_image *image, int side)
{
    const size_t scaled = scaled_length(plan, image, side);
    const size_t count = QM_MIN(scaled, plan->size[side]);
    return (qm_window){scaled, (size_t)rint((double)(scaled - count) / 2), count};
}

/* Centres the image on a ground of the input's size. */
static qm_status pad(const qm_image_plan *plan, qm_image *image, qm_error *err)
{
    qm_image padded = {NULL, plan->size[HEIGHT], plan->size[WIDTH], image->channels};
    if (image->height == padded.height && image->width == padded.width)
        return QM_OK;
    QM_TRY(qm_image_alloc(&padded, err));
    memset(padded.pixels, plan->fill, padded.height * padded.width * padded.channels);
    const size_t top = (padded.height - image->height) / 2;
    const size_t left = (padded.width - image->width) / 2;
    const size_t row_bytes = image->width * image->channels;
    for (size_t y = 0; y < image->height; y++)
        memcpy(padded.pixels + ((top + y) * padded.width + left) * padded.channels,
               image->pixels + y * row_bytes, row_bytes);
    free(image->pixels);
    *image = padded;
    return QM_OK;
}

static void store_channel(const qm_image_plan *plan, const qm_image *image, size_t channel,
                          void *out)
{
    const size_t count = image->height * image->width, channels = image->channels;
    const uint8_t *pixels = image->pixels + (plan->bgr ? channels - 1 - channel : channel);
    const size_t first = plan->channels_last ? channel : channel * count;
    const size_t step = plan->channels_last ? channels : 1;
    if (plan->dtype == QM_UINT8)
        for (size_t i = 0; i < count; i++)
            ((uint8_t *)out)[first + i * step] = pixels[i * channels];
    else
        for (size_t i = 0; i < count; i++)
            ((float *)out)[first + i * step] = plan->values[channel][pixels[i * channels]];
}

qm_status qm_preprocess_apply(const qm_image_plan *plan, const qm_image *image, void *out,
                              qm_error *err)
{
    qm_image fitted;
    qm_status status = qm_resample(image, centre_window(plan, image, HEIGHT),
                                   centre_window(plan, image, WIDTH), &fitted, err);
    if (status == QM_OK)
        status = pad(plan, &fitted, err);
    for (size_t c = 0; status == QM_OK && c < plan->channels; c++)
        store_channel(plan, &fitted, c, out);
    free(fitted.pixels);
    return status;
}
