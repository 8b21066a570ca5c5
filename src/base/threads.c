#include "base/threads.h"

#include <pthreadpool.h>
#include <stdatomic.h>

#include "base/os.h"

enum { MAX_THREADS = 1024 };

qm_status qm_threads_start(qm_threads *threads, size_t count, qm_error *err)
{
    threads->pool = NULL;
    if (count > MAX_THREADS)
        return QM_FAIL(err, QM_ERR_ARGUMENT, "%zu threads are more than the limit of %d", count,
                       MAX_THREADS);
    if (count == 0)
        count = qm_os_processors();
    if (count == 1)
        return QM_OK;
    threads->pool = pthreadpool_create(count);
    return threads->pool ? QM_OK : QM_FAIL(err, QM_ERR_NOMEM, "cannot start %zu threads", count);
}

void qm_threads_stop(qm_threads *threads)
{
    pthreadpool_destroy(threads->pool);
    threads->pool = NULL;
}

size_t qm_threads_count(const qm_threads *threads)
{
    return pthreadpool_get_threads_count(threads->pool);
}

typedef struct {
    qm_task_fn *task;
    void *context;
    size_t items;
    atomic_size_t next;
} job;

/* The pool does not tell a task which thread it is on, and scratch memory needs to know. So the
 * pool's tasks are the workers, and they draw the real items from a counter. */
static void work(void *argument, size_t worker)
{
    job *shared = argument;
    size_t item;
    while ((item = atomic_fetch_add_explicit(&shared->next, 1, memory_order_relaxed)) <
           shared->items)
        shared->task(shared->context, item, worker);
}

void qm_threads_run(const qm_threads *threads, size_t items, qm_task_fn *task, void *context)
{
    if (!threads->pool || items < 2) {
        for (size_t item = 0; item < items; item++)
            task(context, item, 0);
        return;
    }
    job shared = {.task = task, .context = context, .items = items};
    pthreadpool_parallelize_1d(threads->pool, work, &shared, qm_threads_count(threads), 0);
}
