#include "quant/smooth_factors.h"

#include <math.h>
#include <stdlib.h>

/* How much of the difference between channels moves to the weights. */
static const float strengths[] = {0.35F, 0.5F, 0.65F, 0.8F};
/* A channel that is quiet on these samples may not be on others. So none counts as weaker than this
 * share of the mean peak. */
static const float weakest_share = 1;
/* The same for weights, so that a pruned channel gets a finite factor. */
static const float weakest_weight_share = 1.0F / 16;

typedef struct {
    const qm_channels *input;
    const qm_layer *layers;
    size_t layer_count;
    float *peaks;                        /* of each input channel, with the floor */
    float *weight_peaks, *weight_energy; /* of the weights that read it */
    float *reach;                        /* scratch: one for each output of the widest layer */
} problem;

static void survey_weights(const problem *p, const qm_layer *layer)
{
    const size_t rows = (size_t)layer->shape.dims[0], columns = (size_t)layer->shape.dims[1];
    const float *w = layer->weight->tensor.data;
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++, w++) {
            const size_t c = layer->axis ? row : column;
            p->weight_peaks[c] = QM_MAX(fabsf(*w), p->weight_peaks[c]);
            p->weight_energy[c] += *w * *w;
        }
    }
}

/* The sum over the layer's outputs of their largest weight, squared. */
static double squared_reach(const problem *p, const qm_layer *layer, const float *factors)
{
    const size_t rows = (size_t)layer->shape.dims[0], columns = (size_t)layer->shape.dims[1];
    const float *w = layer->weight->tensor.data;
    float *reach = memset(p->reach, 0, layer->channels * sizeof *p->reach);
    for (size_t row = 0; row < rows; row++, w += columns) {
        for (size_t c = 0; layer->axis && c < columns; c++)
            reach[c] = QM_MAX(fabsf(w[c]) * factors[row], reach[c]);
        for (size_t c = 0; !layer->axis && c < columns; c++)
            reach[row] = QM_MAX(fabsf(w[c]) * factors[c], reach[row]);
    }
    double sum = 0;
    for (size_t i = 0; i < layer->channels; i++)
        sum += (double)reach[i] * reach[i];
    return sum;
}

/* Each side's rounding error is in proportion to its range, and is amplified by the other side. */
static double noise_with(const problem *p, const float *factors)
{
    double input_reach = 0, input_energy = 0, weight_reach = 0, weight_energy = 0;
    for (size_t c = 0; c < p->input->channels; c++) {
        const double factor = factors[c];
        input_reach = fmax(input_reach, p->peaks[c] / factor);
        input_energy += p->input->squares[c] / (double)p->input->count / (factor * factor);
        weight_energy += p->weight_energy[c] * factor * factor;
    }
    for (size_t i = 0; i < p->layer_count; i++)
        weight_reach += squared_reach(p, &p->layers[i], factors);
    return input_reach * input_reach * weight_energy + weight_reach * input_energy;
}

static void raise_weakest(float *peaks, size_t count, float share_of_mean)
{
    float sum = 0;
    for (size_t c = 0; c < count; c++)
        sum += peaks[c];
    for (size_t c = 0; c < count; c++)
        peaks[c] = fmaxf(peaks[c], share_of_mean * sum / (float)count);
}

static double search(const problem *p, float *best, float *trial)
{
    const size_t count = p->input->channels;
    for (size_t c = 0; c < count; c++)
        best[c] = 1;
    const double plain = noise_with(p, best);
    double least = plain;
    for (size_t i = 0; i < QM_COUNT(strengths); i++) {
        for (size_t c = 0; c < count; c++)
            trial[c] = powf(p->peaks[c], strengths[i]) / powf(p->weight_peaks[c], 1 - strengths[i]);
        /* Where the samples were all zero or not finite, this is NaN and never wins. */
        const double noise = noise_with(p, trial);
        if (noise < least) {
            least = noise;
            memcpy(best, trial, count * sizeof *best);
        }
    }
    return least < plain ? plain / least : 1;
}

qm_status qm_smoothing_factors(const qm_channels *input, const qm_layer *layers, size_t layer_count,
                               float *factors, double *gain, qm_error *err)
{
    const size_t count = input->channels;
    size_t widest = 0;
    for (size_t i = 0; i < layer_count; i++)
        widest = QM_MAX(widest, layers[i].channels);
    float *memory = calloc(4 * count + widest + 1, sizeof *memory);
    if (!memory)
        return QM_NOMEM(err);
    const problem p = {input,
                       layers,
                       layer_count,
                       memory + count,
                       memory + 2 * count,
                       memory + 3 * count,
                       memory + 4 * count};
    memcpy(p.peaks, input->peaks, count * sizeof *p.peaks);
    for (size_t i = 0; i < layer_count; i++)
        survey_weights(&p, &layers[i]);
    raise_weakest(p.peaks, count, weakest_share);
    raise_weakest(p.weight_peaks, count, weakest_weight_share);
    *gain = search(&p, factors, memory);
    free(memory);
    return QM_OK;
}
