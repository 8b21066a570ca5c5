/* Every granularity sees its tensor as [outer][channels][inner]. */
#include "oplib/convert.h"

#include "oplib/check.h"
#include "oplib/tensors.h"

/* TILE parameters are on the stack at a time. LONG_RUN neighbouring elements of one channel are
 * worth a row of their own. A build for size makes every run a row, and so needs no tiles. */
#ifdef __OPTIMIZE_SIZE__
enum { TILE = 1, LONG_RUN = 1 };
#else
enum { TILE = sizeof(size_t) > 4 ? 4096 : 64, LONG_RUN = 32 };
#endif

enum {
    CACHE_SIZE = 16 << 20 /* an output of this many bytes is unlikely to be read from a cache */
};

typedef struct {
    const qm_conversion *asked;
    size_t outer, channels, inner;
    qm_code_type code_type;
    qm_real_type real_type;
} walk;

static bool check_tensors(qm_checker *check, const qm_conversion *r)
{
    return qm_require_output(check, "out", r->out, r->quantizes ? QM_CODES : QM_REALS) &&
           qm_require_input(check, "input", r->input, r->quantizes ? QM_REALS : QM_CODES) &&
           qm_require(check, qm_shaped_as(r->out, r->input), "out",
                      "must have the shape of input") &&
           (!r->quantizes || qm_require_range(check, "quant_min and quant_max", r->min, r->max,
                                              qm_code_type_of(r->out)));
}

static bool split_shape(const qm_checker *check, walk *w)
{
    const qm_conversion *r = w->asked;
    const int rank = r->input->shape.rank;
    int first = 0, end = 0; /* the axes that make up the channels */
    if (r->per == QM_PER_CHANNEL) {
        if (!qm_require(check, r->axis >= -rank && r->axis < rank, "axis", "is not one of input's"))
            return false;
        first = (int)(r->axis < 0 ? r->axis + rank : r->axis);
        end = first + 1;
    } else if (r->per == QM_PER_TOKEN) {
        if (!qm_require(check, rank > 0, "input", "must have an axis"))
            return false;
        end = rank - 1;
    }
    w->outer = qm_dims_product(r->input, 0, first);
    w->channels = qm_dims_product(r->input, first, end);
    w->inner = qm_dims_product(r->input, end, rank);
    return true;
}

static float scale_at(const qm_tensor *scales, size_t at)
{
    return scales->dtype == QM_FLOAT32 ? ((const float *)scales->data)[at]
                                       : (float)((const double *)scales->data)[at];
}

static bool check_length(const qm_checker *check, const walk *w, const char *name,
                         const qm_tensor *tensor, uint32_t types)
{
    static const char *const causes[] = {
        [QM_PER_TENSOR] = "must have one element",
        [QM_PER_CHANNEL] = "must have an element for each channel",
        [QM_PER_TOKEN] = "must have an element for each token",
    };
    return qm_require_input(check, name, tensor, types) &&
           qm_require(check, qm_elements_in(tensor) == w->channels, name, causes[w->asked->per]);
}

static bool check_parameters(const qm_checker *check, const walk *w)
{
    const qm_conversion *r = w->asked;
    const bool single = r->per == QM_PER_TENSOR;
    const char *scales = single ? "scale" : "scales";
    const char *zero_points = single ? "zero_point" : "zero_points";
    bool valid =
        check_length(check, w, scales, r->scales, 1 << QM_FLOAT32 | 1 << QM_FLOAT64) &&
        (!r->zero_points || check_length(check, w, zero_points, r->zero_points, QM_INDICES));
    for (size_t i = 0; valid && i < w->channels; i++) {
        const size_t element = single ? QM_WHOLE : i;
        valid =
            (!r->quantizes || qm_require_divisor(check, scales, element, scale_at(r->scales, i))) &&
            (!r->zero_points ||
             qm_require_zero_point(check, zero_points, element, qm_integer_at(r->zero_points, i),
                                   w->code_type));
    }
    return valid;
}

typedef struct {
    float factors[TILE];
    int32_t zero_points[TILE];
} tile;

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Fills `count` places of the tile from place `first` on of a list that goes round the channels and
 * has each `repeats` times. */
static void fill_tile(const walk *w, size_t first, size_t repeats, size_t count, tile *t)
{
    const qm_conversion *r = w->asked;
    size_t channel = first / repeats % w->channels;
    for (size_t i = 0, end = repeats - first % repeats; i < count; end += repeats) {
        const float scale = scale_at(r->scales, channel);
        const float factor = r->quantizes ? 1 / scale : scale;
        const int64_t zero_point = r->zero_points ? qm_integer_at(r->zero_points, channel) : 0;
        for (; i < smaller(end, count); i++) {
            t->factors[i] = factor;
            t->zero_points[i] = (int32_t)zero_point;
        }
        channel = channel + 1 < w->channels ? channel + 1 : 0;
    }
}

/* The region starts at element `first`. */
static void convert_region(const walk *w, qm_region region, size_t first, const tile *t,
                           bool per_column)
{
    const qm_conversion *r = w->asked;
    const qm_coding coding = {w->code_type,   per_column,      t->factors,
                              t->zero_points, (int32_t)r->min, (int32_t)r->max};
    const size_t real_size = qm_real_size(w->real_type), code_size = qm_code_size(w->code_type);
    const char *input =
        (const char *)r->input->data + first * (r->quantizes ? real_size : code_size);
    const size_t out_size = r->quantizes ? code_size : real_size;
    char *out = (char *)r->out->data + first * out_size;
    region.uncached = TILE > 1 && w->outer * w->channels * w->inner * out_size >= CACHE_SIZE;
    if (r->quantizes)
        qm_to_codes_for(qm_isa_best())(&region, (qm_reals){input, w->real_type}, out, &coding);
    else
        qm_from_codes_for(qm_isa_best())(&region, input, &coding, out, w->real_type);
}

/* A row is a run of one channel. */
static void convert_runs(const walk *w, tile *t)
{
    const size_t runs = w->outer * w->channels;
    for (size_t run = 0; run < runs; run += TILE) {
        const qm_region region = {
            .rows = smaller(TILE, runs - run), .columns = w->inner, .stride = w->inner};
        fill_tile(w, run, 1, region.rows, t);
        convert_region(w, region, run * w->inner, t, false);
    }
}

/* A row is a period of the parameters, or as many as fit a tile. So the last row may be short. */
static void convert_periods(const walk *w, tile *t)
{
    const size_t period = w->channels * w->inner, total = w->outer * period;
    const size_t periods = period < TILE ? smaller(TILE / period, w->outer) : 1;
    const size_t stride = periods * period, rows = total / stride, rest = total - rows * stride;
    for (size_t column = 0; column < stride; column += TILE) {
        const qm_region region = {
            .rows = rows, .columns = smaller(TILE, stride - column), .stride = stride};
        fill_tile(w, column, w->inner, region.columns, t);
        convert_region(w, region, column, t, true);
    }
    if (rest > 0)
        convert_region(w, (qm_region){.rows = 1, .columns = rest}, total - rest, t, true);
}

qm_status qm_ops_convert(const qm_conversion *r, qm_error *err)
{
    qm_checker check = {.op = r->op, .err = err};
    if (!check_tensors(&check, r))
        return QM_ERR_ARGUMENT;
    walk w = {
        .asked = r,
        .code_type = qm_code_type_of(r->quantizes ? r->out : r->input),
        .real_type = qm_real_type_of(r->quantizes ? r->input : r->out),
    };
    if (!split_shape(&check, &w) || !check_parameters(&check, &w))
        return QM_ERR_ARGUMENT;
    if (w.outer == 0 || w.channels == 0 || w.inner == 0)
        return QM_OK;
    tile t;
    if (w.inner >= LONG_RUN)
        convert_runs(&w, &t);
    else
        convert_periods(&w, &t);
    return QM_OK;
}
