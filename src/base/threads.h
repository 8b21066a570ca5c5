/* Running the items of a job on several threads. */
#ifndef QM_BASE_THREADS_H
#define QM_BASE_THREADS_H

#include "base/error.h"

/* A zeroed one runs everything on the calling thread. */
typedef struct {
    struct qm_pool *pool;
} qm_threads;

/* A count of 0 means one thread for each processor that this process may use. */
qm_status qm_threads_start(qm_threads *threads, size_t count, qm_error *err);
void qm_threads_stop(qm_threads *threads);
size_t qm_threads_count(const qm_threads *threads);

/* Calls that run at the same time have different `worker` numbers, below qm_threads_count(). */
typedef void qm_task_fn(void *context, size_t item, size_t worker);
void qm_threads_run(const qm_threads *threads, size_t items, qm_task_fn *task, void *context);

#endif
