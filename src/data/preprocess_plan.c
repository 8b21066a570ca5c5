/* Resolving the image settings against the model's input. */
#include <math.h>

#include "base/memory.h"
#include "data/preprocess.h"

enum { MAX_SIDE = 1 << 15, LETTERBOX_GREY = 114 };

static const char *const side_names[] = {"height", "width"};

bool qm_preprocess_is_set(const qm_data_options *options)
{
    return options->preprocess != QM_PREPROCESS_NONE || options->resize[0] || options->resize[1] ||
           options->crop[0] || options->crop[1] || options->letterbox || options->bgr ||
           options->mean || options->std;
}

static qm_status check_sides(const char *flag, const int sides[2], qm_error *err)
{
    if (QM_MIN(sides[0], sides[1]) < 0 || QM_MAX(sides[0], sides[1]) > MAX_SIDE ||
        (sides[1] && !sides[0]))
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%s takes sizes from 1 to %d", flag, MAX_SIDE);
    return QM_OK;
}

static qm_status check_options(const qm_data_options *options, qm_error *err)
{
    if (!qm_preprocess_is_set(options))
        return QM_FAIL(err, QM_ERR_DATA,
                       "images need the preprocessing that the model was trained with; state it "
                       "with " QM_IMAGE_FLAGS);
    if ((unsigned)options->preprocess > QM_PREPROCESS_RAW)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%d is no qm_preprocess", (int)options->preprocess);
    for (size_t c = 0; c < QM_RGB; c++) {
        if (options->mean && !isfinite(options->mean[c]))
            return QM_FAIL(err, QM_ERR_ARGUMENT, "--mean must be finite");
        if (options->std && (!isfinite(options->std[c]) || options->std[c] == 0))
            return QM_FAIL(err, QM_ERR_ARGUMENT, "--std must be finite and not zero");
    }
    QM_TRY(check_sides("--resize", options->resize, err));
    return check_sides("--crop", options->crop, err);
}

/* ---- Layout ---- */

static bool is_channel_count(int64_t length)
{
    return length == 1 || length == QM_RGB;
}

static qm_status plan_layout(const qm_port *port, qm_image_plan *plan, qm_error *err)
{
    const int64_t *dims = port->shape.dims;
    if (port->shape.rank != 4 || dims[0] == 0 ||
        (!is_channel_count(dims[1]) && !is_channel_count(dims[3])))
        return QM_FAIL(err, QM_ERR_DATA,
                       "images need an NCHW or NHWC input of 1 or 3 channels, but input '%s' takes "
                       "shape %s",
                       port->name, qm_shape_text(&port->shape).text);
    plan->channels_last = !is_channel_count(dims[1]);
    plan->channels = (size_t)dims[plan->channels_last ? 3 : 1];
    plan->shape = port->shape;
    plan->shape.dims[0] = QM_MAX(dims[0], 1);
    return QM_OK;
}

/* ---- Geometry ---- */

/* One number stands for both sides. 0 if the setting is absent. */
static int side_of(const int setting[2], int side)
{
    return setting[side] ? setting[side] : setting[0];
}

/* Sets *length, which holds what the model says, to the length that this side is to have. */
static qm_status settle_side(const qm_port *port, const qm_data_options *options, int side,
                             int64_t *length, qm_error *err)
{
    const int crop = side_of(options->crop, side), resize = side_of(options->resize, side);
    const int asked = crop ? crop : resize;
    /* Scaling the shorter side is followed by a crop to whatever the model takes. */
    const bool binds = crop || options->resize[1] || (resize && options->letterbox);
    if (*length == QM_UNKNOWN && !asked)
        return QM_FAIL(err, QM_ERR_DATA,
                       "input '%s' takes shape %s, which leaves the %s open; give --resize, --crop "
                       "or --shape",
                       port->name, qm_shape_text(&port->shape).text, side_names[side]);
    if (*length == QM_UNKNOWN)
        *length = asked;
    if ((binds && asked != *length) || (resize && resize < *length && !crop))
        return QM_FAIL(err, QM_ERR_DATA, "%s gives a %s of %d, but input '%s' takes shape %s",
                       crop ? "--crop" : "--resize", side_names[side], asked, port->name,
                       qm_shape_text(&port->shape).text);
    if (resize && resize < crop)
        return QM_FAIL(err, QM_ERR_DATA, "--resize gives a %s of %d, less than the %d of --crop",
                       side_names[side], resize, crop);
    if (*length < 1 || *length > MAX_SIDE)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED, "input '%s' has a %s outside 1 to %d", port->name,
                       side_names[side], MAX_SIDE);
    return QM_OK;
}

static qm_scaling choose_scaling(const qm_data_options *options)
{
    if (options->letterbox)
        return QM_SCALE_CONTAIN;
    if (options->resize[1])
        return QM_SCALE_STRETCH;
    if (options->resize[0] || options->preprocess == QM_PREPROCESS_IMAGENET)
        return QM_SCALE_COVER;
    return options->crop[0] ? QM_SCALE_NONE : QM_SCALE_STRETCH;
}

static qm_status plan_geometry(const qm_port *port, const qm_data_options *options,
                               qm_image_plan *plan, qm_error *err)
{
    plan->scaling = choose_scaling(options);
    plan->fill = options->letterbox ? LETTERBOX_GREY : 0;
    const double margin = plan->scaling == QM_SCALE_COVER ? 256.0 / 224 : 1;
    for (int side = 0; side < 2; side++) {
        int64_t *length = &plan->shape.dims[(plan->channels_last ? 1 : 2) + side];
        QM_TRY(settle_side(port, options, side, length, err));
        const int resize = side_of(options->resize, side);
        plan->size[side] = (size_t)*length;
        plan->box[side] = (size_t)(resize ? resize : lround((double)*length * margin));
    }
    return QM_OK;
}

/* ---- Values ---- */

static bool any_above_one(const float *values)
{
    return values && (values[0] > 1 || values[1] > 1 || values[2] > 1);
}

static bool in_pixel_units(const qm_data_options *options)
{
    return options->preprocess == QM_PREPROCESS_RAW || any_above_one(options->mean) ||
           any_above_one(options->std);
}

/* The steps and their rounding are torchvision's, so the floats are too. */
static void fill_table(const qm_data_options *options, size_t channel, size_t colour, float *table)
{
    static const float imagenet_mean[] = {0.485F, 0.456F, 0.406F};
    static const float imagenet_std[] = {0.229F, 0.224F, 0.225F};
    const bool imagenet = options->preprocess == QM_PREPROCESS_IMAGENET;
    const bool preset_divides = imagenet || options->preprocess == QM_PREPROCESS_UNIT;
    const float divisor = in_pixel_units(options) ? 1 : UINT8_MAX;
    /* What a preset supplies keeps its meaning beside a setting in pixel units. */
    const float to_units = preset_divides ? UINT8_MAX / divisor : 1;
    const float preset_mean = imagenet ? imagenet_mean[colour] : 0;
    const float preset_std = imagenet ? imagenet_std[colour] : 1;
    const float mean = options->mean ? options->mean[channel] : preset_mean * to_units;
    const float std = options->std ? options->std[channel] : preset_std * to_units;
    for (int pixel = 0; pixel <= UINT8_MAX; pixel++)
        table[pixel] = ((float)pixel / divisor - mean) / std;
}

/* uint8 codes that span less than 16 were not made for numbers up to 255. Such a model has its
 * normalization in their scale, so raw pixels are its codes. */
static bool takes_pixels(const qm_port *port, bool raw)
{
    const float least_scale_for_pixels = 1.0F / 16;
    return port->dtype == QM_UINT8 &&
           (port->scale == 0 || (raw && port->scale < least_scale_for_pixels));
}

static qm_status plan_values(const qm_port *port, const qm_data_options *options,
                             qm_image_plan *plan, qm_error *err)
{
    if (port->dtype != QM_UINT8 && !qm_dtype_is_float(port->dtype) && port->scale == 0)
        return QM_FAIL(err, QM_ERR_DATA, "images need a float or uint8 input, but '%s' takes %s",
                       port->name, qm_dtype_name(port->dtype));
    const bool normalizes = options->mean || options->std ||
                            options->preprocess == QM_PREPROCESS_IMAGENET ||
                            options->preprocess == QM_PREPROCESS_UNIT;
    const bool raw = options->preprocess == QM_PREPROCESS_RAW && !normalizes;
    plan->dtype = takes_pixels(port, raw) ? QM_UINT8 : QM_FLOAT32;
    if (plan->dtype == QM_UINT8 && normalizes)
        return QM_FAIL(err, QM_ERR_DATA,
                       "input '%s' takes uint8 pixels, which cannot be normalized; use "
                       "--preprocess raw, without --mean and --std",
                       port->name);
    plan->bgr = options->bgr;
    for (size_t c = 0; c < plan->channels; c++)
        fill_table(options, c, plan->bgr ? plan->channels - 1 - c : c, plan->values[c]);
    return QM_OK;
}

qm_status qm_preprocess_plan(const qm_port *port, const qm_data_options *options,
                             qm_image_plan *out, qm_error *err)
{
    QM_TRY(check_options(options, err));
    QM_TRY(plan_layout(port, out, err));
    QM_TRY(plan_geometry(port, options, out, err));
    return plan_values(port, options, out, err);
}
