#include "analyze/budget/probe.h"

#include <stdlib.h>

#include "analyze/noise.h"

enum { FEWEST_SAMPLES = 2, MOST_SAMPLES = 256, MOST_BYTES = 256 << 20 };
/* For all variants together; about ten seconds on one core. */
static const double usual_time = 4e11, thorough_time = 16e11;

static qm_status keep(void *user, const qm_tensor *outputs, bool *enough, qm_error *err)
{
    qm_prober *p = user;
    for (size_t i = 0; i < p->output_count; i++) {
        if (!QM_PUSH(p->expected, (qm_tensor){0}))
            return QM_NOMEM(err);
        QM_TRY(qm_tensor_copy(&p->expected.items[p->expected.count - 1], &outputs[i], err));
        p->bytes += qm_tensor_bytes(&outputs[i]);
    }
    p->samples++;
    *enough = p->bytes > MOST_BYTES;
    return QM_OK;
}

qm_status qm_prober_open(qm_prober *prober, qm_module *module, const qm_calibration *calibration,
                         size_t variants, double time, qm_error *err)
{
    const double allowed = calibration->effort == QM_EFFORT_BEST ? thorough_time : usual_time,
                 samples = fmin(fmax(allowed / (time * (double)variants + 1), FEWEST_SAMPLES),
                                MOST_SAMPLES);
    *prober = (qm_prober){*calibration, .output_count = module->graph->outputs.count};
    prober->calibration.progress = NULL; /* it goes by variants */
    return qm_run_pass(
        &(qm_pass){&prober->calibration, "", (size_t)samples, .see_outputs = keep, prober}, module,
        err);
}

void qm_prober_close(qm_prober *prober)
{
    for (size_t i = 0; i < prober->expected.count; i++)
        free(prober->expected.items[i].data);
    free(prober->expected.items);
}

typedef struct {
    const qm_tensor *expected; /* for the next sample */
    size_t output_count;
    qm_noise *sums;
} measurement;

static qm_status add_errors(void *user, const qm_tensor *outputs, bool *enough, qm_error *err)
{
    (void)enough, (void)err;
    measurement *m = user;
    for (size_t i = 0; i < m->output_count; i++, m->expected++)
        qm_noise_add_tensor(&m->sums[i], m->expected, &outputs[i], qm_tensor_count(m->expected));
    return QM_OK;
}

qm_status qm_probe(const qm_prober *prober, qm_module *variant, const qm_watcher *watcher,
                   double *noise, qm_error *err)
{
    const double hopeless = 100; /* so that infinities can still be added and compared */
    measurement m = {prober->expected.items, prober->output_count,
                     calloc(prober->output_count + 1, sizeof *m.sums)};
    if (!m.sums)
        return QM_NOMEM(err);
    const qm_status status = qm_run_pass(&(qm_pass){&prober->calibration, "", prober->samples,
                                                    watcher, .see_outputs = add_errors, &m},
                                         variant, err);
    for (size_t i = 0; i < prober->output_count; i++)
        noise[i] = m.sums[i].noise == 0 ? 0 : fmin(m.sums[i].noise / m.sums[i].signal, hopeless);
    free(m.sums);
    return status;
}
