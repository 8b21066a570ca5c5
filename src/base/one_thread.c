/* base/threads.h for a build without threads. */
#include "base/threads.h"

qm_status qm_threads_start(qm_threads *threads, size_t count, qm_error *err)
{
    *threads = (qm_threads){0};
    if (count > 1)
        return QM_FAIL(err, QM_ERR_UNSUPPORTED,
                       "cannot start %zu threads: this build has QMILL_THREADS off", count);
    return QM_OK;
}

void qm_threads_stop(qm_threads *threads)
{
    (void)threads;
}

size_t qm_threads_count(const qm_threads *threads)
{
    (void)threads;
    return 1;
}

void qm_threads_run(const qm_threads *threads, size_t items, qm_task_fn *task, void *context)
{
    (void)threads;
    for (size_t item = 0; item < items; item++)
        task(context, item, 0);
}
