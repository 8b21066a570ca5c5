/* pthreadpool keeps the threads. But its tasks do not know their thread, each of its jobs waits for
 * every thread, and it spins without yielding. So it only gathers a crew, and the crew does the
 * jobs.
 */
#include "base/threads.h"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"

enum { MAX_THREADS = 1024, MOST_SHARES = 64 };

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

/* The leader counts up `turn` to open a job, and again to close it. It then waits only for those
 * who came in time, so a thread that the system has put aside holds up nobody. */
typedef struct {
    _Alignas(QM_CACHE_LINE) atomic_size_t turn;
    atomic_bool dismissed;
    job *open;
    _Alignas(QM_CACHE_LINE) atomic_size_t inside, arrived, gone;
    _Alignas(QM_CACHE_LINE) pthread_t leader;
    size_t followers;
    qm_lead_fn *lead;
    void *context;
} crew;

struct qm_pool {
    pthreadpool_t threads;
    pid_t process; /* a child that it forks has none of the threads */
    bool crowded;  /* they are more than the processors, and so must not spin between crews */
    crew *crew;    /* while they are held */
};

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
    struct qm_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return QM_NOMEM(err);
    *pool = (struct qm_pool){pthreadpool_create(count), getpid(), count > qm_os_processors(), NULL};
    if (!pool->threads) {
        free(pool);
        return QM_FAIL(err, QM_ERR_NOMEM, "cannot start %zu threads", count);
    }
    threads->pool = pool;
    return QM_OK;
}

static bool has_threads(const struct qm_pool *pool)
{
    return pool && (pool->crew || pool->process == getpid());
}

void qm_threads_stop(qm_threads *threads)
{
    if (has_threads(threads->pool))
        pthreadpool_destroy(threads->pool->threads);
    free(threads->pool);
    threads->pool = NULL;
}

size_t qm_threads_count(const qm_threads *threads)
{
    return threads->pool ? pthreadpool_get_threads_count(threads->pool->threads) : 1;
}

/* Each worker starts on a share of its own, which tends to hold what the same thread wrote in the
 * job before, and then helps with the others. */
static void work(job *j, size_t worker)
{
    for (size_t i = 0; i < j->count; i++) {
        share *s = &j->shares[(worker + i) % j->count];
        while (atomic_load_explicit(&s->next, memory_order_relaxed) < s->end) {
            const size_t item = atomic_fetch_add_explicit(&s->next, 1, memory_order_relaxed);
            if (item < s->end)
                j->task(j->context, item, worker);
        }
    }
}

/* The longer the wait, the more it leaves the processor to others. */
static void wait_a_little(unsigned *waits)
{
    enum { SPINS = 200, YIELDS = 4000, NAP_NANOSECONDS = 50 * 1000 };
    if (*waits > SPINS + YIELDS) {
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    } else if (++*waits > SPINS) {
        sched_yield();
    } else {
#if defined __x86_64__ || defined __i386__
        __builtin_ia32_pause();
#endif
    }
}

static void wait_for(atomic_size_t *counter, size_t value)
{
    for (unsigned waits = 0; atomic_load(counter) != value;)
        wait_a_little(&waits);
}

static void follow(crew *c)
{
    const size_t worker = atomic_fetch_add(&c->arrived, 1) + 1;
    unsigned waits = 0;
    for (size_t done = 0; !atomic_load(&c->dismissed); wait_a_little(&waits)) {
        const size_t turn = atomic_load(&c->turn);
        if (turn % 2 == 0 || turn == done)
            continue;
        atomic_fetch_add(&c->inside, 1);
        if (atomic_load(&c->turn) == turn)
            work(c->open, worker);
        atomic_fetch_sub(&c->inside, 1);
        done = turn;
        waits = 0;
    }
    atomic_fetch_add(&c->gone, 1);
}

/* Nobody returns before all have arrived, so each thread takes just one of the pool's tasks. */
static void serve(void *argument, size_t task)
{
    (void)task;
    crew *c = argument;
    if (!pthread_equal(pthread_self(), c->leader)) {
        follow(c);
        return;
    }
    c->lead(c->context);
    wait_for(&c->arrived, c->followers);
    atomic_store(&c->dismissed, true);
    wait_for(&c->gone, c->followers);
}

static void gather_crew(struct qm_pool *pool, qm_lead_fn *lead, void *context)
{
    const size_t count = pthreadpool_get_threads_count(pool->threads);
    crew c = {.leader = pthread_self(), .followers = count - 1, .lead = lead, .context = context};
    pool->crew = &c;
    pthreadpool_parallelize_1d(pool->threads, serve, &c, count,
                               pool->crowded ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0);
    pool->crew = NULL;
}

void qm_threads_hold(const qm_threads *threads, qm_lead_fn *lead, void *context)
{
    if (has_threads(threads->pool) && !threads->pool->crew)
        gather_crew(threads->pool, lead, context);
    else
        lead(context);
}

typedef struct {
    const struct qm_pool *pool;
    job job;
} errand;

static void lead_job(void *context)
{
    errand *e = context;
    crew *c = e->pool->crew;
    c->open = &e->job;
    atomic_fetch_add(&c->turn, 1);
    work(&e->job, 0);
    atomic_fetch_add(&c->turn, 1);
    wait_for(&c->inside, 0);
}

void qm_threads_run(const qm_threads *threads, size_t items, qm_task_fn *task, void *context)
{
    if (items < 2 || !has_threads(threads->pool)) {
        for (size_t item = 0; item < items; item++)
            task(context, item, 0);
        return;
    }
    errand e; /* with only the shares in use set */
    job *j = &e.job;
    e.pool = threads->pool;
    j->task = task;
    j->context = context;
    j->count = QM_MIN(QM_MIN(qm_threads_count(threads), items), MOST_SHARES);
    for (size_t i = 0; i < j->count; i++) {
        atomic_init(&j->shares[i].next, (size_t)((uint64_t)items * i / j->count));
        j->shares[i].end = (size_t)((uint64_t)items * (i + 1) / j->count);
    }
    if (threads->pool->crew)
        lead_job(&e);
    else
        gather_crew(threads->pool, lead_job, &e);
}
