/* The tables of spectral analysis: cosine windows and the mel filter bank. */
#include <math.h>

#include "ops/families.h"
#include "ops/floats.h"

static qm_status window_shape(const qm_call *call)
{
    call->out[0].shape = (qm_shape){.rank = 1};
    return qm_read_scalar(call, 0, 0, &call->out[0].shape.dims[0]);
}

/* a0 - a1 cos(x) + a2 cos(2x), over one period. */
static qm_status cosine_window(const qm_call *call, double a0, double a1, double a2)
{
    const qm_tensor *y = call->out;
    const size_t size = qm_dim(y, 0);
    const size_t period = qm_attr_int(call->node, "periodic", 1) ? size : size - 1;
    for (size_t i = 0; i < size; i++) {
        const double x = 2 * M_PI * (double)i / (double)period;
        qm_store_double(y->dtype, y->data, i, a0 - a1 * cos(x) + a2 * cos(2 * x));
    }
    return QM_OK;
}

static qm_status hann(const qm_call *call)
{
    return cosine_window(call, 0.5, 0.5, 0);
}

static qm_status hamming(const qm_call *call)
{
    if (call->node->graph->module->opset < 29)
        return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(call, qm_attr_float(call->node, "alpha", 0.54F),
                         qm_attr_float(call->node, "beta", 0.46F), 0);
}

static qm_status blackman(const qm_call *call)
{
    return cosine_window(call, 0.42, 0.5, 0.08);
}

enum { BANDS, DFT_LENGTH, SAMPLE_RATE, LOWEST, HIGHEST };

static qm_status mel_shape(const qm_call *call)
{
    int64_t bands = 0, length = 0;
    QM_TRY(qm_read_scalar(call, BANDS, 0, &bands));
    QM_TRY(qm_read_scalar(call, DFT_LENGTH, 0, &length));
    for (size_t i = SAMPLE_RATE; i <= HIGHEST; i++)
        QM_TRY(qm_require_count(call, i, 1));
    call->out[0].shape = (qm_shape){2, {length / 2 + 1, bands}};
    return QM_OK;
}

static double setting(const qm_call *call, size_t input)
{
    return qm_tensor_double(call->in[input], 0);
}

/* The bin of the spectrum at which triangle `index` starts, and the one before it peaks. The steps
 * are even in mels, which are log(1 + hertz / 700) times a factor that cancels. */
static double corner(const qm_call *call, size_t index)
{
    const double knee = 700;
    const double low = log1p(setting(call, LOWEST) / knee),
                 high = log1p(setting(call, HIGHEST) / knee);
    const double hertz =
        knee * expm1(low + (high - low) * (double)index / (setting(call, BANDS) + 2));
    return floor((setting(call, DFT_LENGTH) + 1) * hertz / setting(call, SAMPLE_RATE));
}

static double triangle(double bin, double left, double peak, double right)
{
    if (bin <= left || bin >= right)
        return bin == peak;
    return bin < peak ? (bin - left) / (peak - left) : (right - bin) / (right - peak);
}

static qm_status mel_weights(const qm_call *call)
{
    const qm_tensor *y = call->out;
    const size_t bins = qm_dim(y, 0), bands = qm_dim(y, 1);
    for (size_t band = 0; band < bands; band++) {
        const double left = corner(call, band), peak = corner(call, band + 1),
                     right = corner(call, band + 2);
        QM_REQUIRE(call, left >= 0 && left <= right && right <= (double)bins,
                   "the edges are not in order between 0 and half of the sample rate");
        for (size_t bin = 0; bin < bins; bin++)
            qm_store_double(y->dtype, y->data, bin * bands + band,
                            triangle((double)bin, left, peak, right));
    }
    return QM_OK;
}

static qm_dtype stated_type(const qm_node *node, size_t output)
{
    (void)output;
    return qm_attr_dtype(node, "output_datatype", QM_FLOAT32);
}

const qm_op qm_spectral_ops[] = {
    QM_OP(HannWindow, 1, 1, window_shape, hann, .shape_inputs = QM_INPUT(0), .type = stated_type,
          .rank = qm_rank_one),
    QM_OP(HammingWindow, 1, 1, window_shape, hamming, .shape_inputs = QM_INPUT(0),
          .type = stated_type, .rank = qm_rank_one),
    QM_OP(BlackmanWindow, 1, 1, window_shape, blackman, .shape_inputs = QM_INPUT(0),
          .type = stated_type, .rank = qm_rank_one),
    QM_OP(MelWeightMatrix, 5, 5, mel_shape, mel_weights,
          .shape_inputs = QM_INPUT(BANDS) | QM_INPUT(DFT_LENGTH),
          .index_inputs = QM_INPUT(SAMPLE_RATE) | QM_INPUT(LOWEST) | QM_INPUT(HIGHEST),
          .type = stated_type, .rank = qm_rank_two),
    {0},
};
