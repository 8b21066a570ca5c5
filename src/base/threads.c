#include "base/threads.h"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/os.h"

enum { MAX_THREADS = 1024, MOST_SHARES = 64, SPINS = 2000 };

qm_status qm_threads_start(qm_threads *threads, size_t count, qm_error *err)
{
    *threads = (qm_threads){0};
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

/* The items from `next` to `end` are still to be taken. */
typedef struct {
    _Alignas(QM_CACHE_LINE) atomic_size_t next;
    size_t end;
} share;

typedef struct {
    qm_task_fn *task;
    void *context;
    size_t count;
    share shares[MOST_SHARES];
} job;

/* The pool does not tell a task which thread it is on, and scratch memory needs to know. So the
 * pool's tasks are the workers. Each starts on a share of its own, which tends to hold what the
 * same thread wrote in the job before, and then helps with the others. */
static void work(void *argument, size_t worker)
{
    job *j = argument;
    for (size_t i = 0; i < j->count; i++) {
        share *s = &j->shares[(worker + i) % j->count];
        for (size_t item;
             atomic_load_explicit(&s->next, memory_order_relaxed) < s->end &&
             (item = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed)) < s->end;)
            j->task(j->context, item, worker);
    }
}

/* The leader counts up `turn` to open a job, and again to close it. It then waits only for those
 * who came in time, so a thread that the system has put aside holds up nobody. */
typedef struct qm_crew {
    _Alignas(QM_CACHE_LINE) atomic_size_t turn;
    atomic_bool dismissed;
    job *open;
    _Alignas(QM_CACHE_LINE) atomic_size_t inside, followers;
    _Alignas(QM_CACHE_LINE) pthread_t leader;
    qm_threads held;
    qm_lead_fn *lead;
    void *context;
} crew;

static void spin(unsigned *spins)
{
    if (++*spins > SPINS)
        sched_yield();
#if defined __x86_64__ || defined __i386__
    __builtin_ia32_pause();
#endif
}

static void follow(crew *c)
{
    const size_t worker = atomic_fetch_add(&c->followers, 1) + 1;
    unsigned spins = 0;
    for (size_t done = 0; !atomic_load(&c->dismissed); spin(&spins)) {
        const size_t turn = atomic_load(&c->turn);
        if (turn % 2 == 0 || turn == done)
            continue;
        atomic_fetch_add(&c->inside, 1);
        if (atomic_load(&c->turn) == turn)
            work(c->open, worker);
        atomic_fetch_sub(&c->inside, 1);
        done = turn;
        spins = 0;
    }
}

static void share_with(crew *c, job *j)
{
    c->open = j;
    atomic_fetch_add(&c->turn, 1);
    work(j, 0);
    atomic_fetch_add(&c->turn, 1);
    for (unsigned spins = 0; atomic_load(&c->inside) > 0;)
        spin(&spins);
}

/* No follower returns before the leader does, so one of the pool's tasks is left for that. */
static void serve(void *argument, size_t task)
{
    (void)task;
    crew *c = argument;
    if (atomic_load(&c->dismissed))
        return;
    if (!pthread_equal(pthread_self(), c->leader)) {
        follow(c);
        return;
    }
    c->lead(c->context, &c->held);
    atomic_store(&c->dismissed, true);
}

void qm_threads_hold(const qm_threads *threads, qm_lead_fn *lead, void *context)
{
    if (!threads->pool) {
        lead(context, threads);
        return;
    }
    crew c = {
        .leader = pthread_self(), .held = {threads->pool, &c}, .lead = lead, .context = context};
    pthreadpool_parallelize_1d(threads->pool, serve, &c, qm_threads_count(threads), 0);
}

void qm_threads_run(const qm_threads *threads, size_t items, qm_task_fn *task, void *context)
{
    if (!threads->pool || items < 2) {
        for (size_t item = 0; item < items; item++)
            task(context, item, 0);
        return;
    }
    const size_t workers = QM_MIN(qm_threads_count(threads), items);
    job j; /* with only the shares in use set */
    j.task = task;
    j.context = context;
    j.count = QM_MIN(workers, MOST_SHARES);
    for (size_t i = 0; i < j.count; i++) {
        atomic_init(&j.shares[i].next, (size_t)((uint64_t)items * i / j.count));
        j.shares[i].end = (size_t)((uint64_t)items * (i + 1) / j.count);
    }
    if (threads->crew)
        share_with(threads->crew, &j);
    else
        pthreadpool_parallelize_1d(threads->pool, work, &j, workers, 0);
}
