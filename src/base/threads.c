/* The caller leads each job, and the pool's threads follow. It never waits for one that has not
 * joined, and waits soon yield, so that a core that another program takes costs little.
 */
#include "base/threads.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"

enum { MAX_THREADS = 1024, MOST_SHARES = 64 };
/* A leader that yields may lose its core for a whole time slice, so it first outwaits a task. */
enum { FOLLOWER_SPINS = 200, LEADER_SPINS = 20 * 1000, YIELDS = 4000 };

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

/* The leader counts up `turn` to open a job, and again to close it. */
typedef struct qm_pool {
    _Alignas(QM_CACHE_LINE) atomic_size_t turn;
    job *open;
    _Alignas(QM_CACHE_LINE) atomic_size_t inside;
    _Alignas(QM_CACHE_LINE) atomic_size_t sleepers, numbered;
    pthread_mutex_t lock;
    pthread_cond_t woken;
    atomic_bool ending;
    pid_t process; /* a child that it forks has no followers */
    size_t count;
    pthread_t followers[];
} pool;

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

/* False once the wait has lasted some milliseconds. */
static bool wait_a_little(unsigned *waits, unsigned spins)
{
    if (++*waits > spins)
        sched_yield();
#if defined __x86_64__ || defined __i386__
    __builtin_ia32_pause();
#endif
    return *waits < spins + YIELDS;
}

static void sleep_through(pool *p, size_t turn)
{
    pthread_mutex_lock(&p->lock);
    atomic_fetch_add(&p->sleepers, 1);
    while (atomic_load(&p->turn) == turn && !atomic_load(&p->ending))
        pthread_cond_wait(&p->woken, &p->lock);
    atomic_fetch_sub(&p->sleepers, 1);
    pthread_mutex_unlock(&p->lock);
}

static void wake(pool *p)
{
    pthread_mutex_lock(&p->lock);
    pthread_cond_broadcast(&p->woken);
    pthread_mutex_unlock(&p->lock);
}

static void *follow(void *argument)
{
    pool *p = argument;
    const size_t worker = atomic_fetch_add(&p->numbered, 1) + 1;
    unsigned waits = 0;
    for (size_t seen = 0; !atomic_load(&p->ending);) {
        const size_t turn = atomic_load(&p->turn);
        if (turn == seen) {
            if (!wait_a_little(&waits, FOLLOWER_SPINS))
                sleep_through(p, turn);
            continue;
        }
        seen = turn;
        waits = 0;
        if (turn % 2 == 0)
            continue;
        atomic_fetch_add(&p->inside, 1);
        if (atomic_load(&p->turn) == turn)
            work(p->open, worker);
        atomic_fetch_sub(&p->inside, 1);
    }
    return NULL;
}

static void lead(pool *p, job *j)
{
    p->open = j;
    atomic_fetch_add(&p->turn, 1);
    if (atomic_load(&p->sleepers) > 0 && p->process == getpid())
        wake(p);
    work(j, 0);
    atomic_fetch_add(&p->turn, 1);
    for (unsigned waits = 0; atomic_load(&p->inside) > 0;)
        if (!wait_a_little(&waits, LEADER_SPINS) && p->process != getpid())
            atomic_store(&p->inside, 0); /* a follower was passing through at the fork */
}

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
    pool *p = threads->pool = qm_alloc_aligned(sizeof *p + count * sizeof(pthread_t));
    if (!p)
        return QM_NOMEM(err);
    *p = (pool){
        .lock = PTHREAD_MUTEX_INITIALIZER, .woken = PTHREAD_COND_INITIALIZER, .process = getpid()};
    /* Followers never take these, or the leader could not hold them back while it writes a file. */
    const qm_signals held = qm_os_hold_signals();
    while (p->count + 1 < count && pthread_create(&p->followers[p->count], NULL, follow, p) == 0)
        p->count++;
    qm_os_let_through(held);
    if (p->count + 1 == count)
        return QM_OK;
    qm_threads_stop(threads);
    return QM_FAIL(err, QM_ERR_NOMEM, "cannot start %zu threads", count);
}

void qm_threads_stop(qm_threads *threads)
{
    pool *p = threads->pool;
    if (p && p->process == getpid()) {
        atomic_store(&p->ending, true);
        wake(p);
        for (size_t i = 0; i < p->count; i++)
            pthread_join(p->followers[i], NULL);
        pthread_cond_destroy(&p->woken);
        pthread_mutex_destroy(&p->lock);
    }
    free(p);
    threads->pool = NULL;
}

size_t qm_threads_count(const qm_threads *threads)
{
    return threads->pool ? threads->pool->count + 1 : 1;
}

void qm_threads_run(const qm_threads *threads, size_t items, qm_task_fn *task, void *context)
{
    if (!threads->pool || items < 2) {
        for (size_t item = 0; item < items; item++)
            task(context, item, 0);
        return;
    }
    job j; /* with only the shares in use set */
    j.task = task;
    j.context = context;
    j.count = QM_MIN(QM_MIN(qm_threads_count(threads), items), MOST_SHARES);
    for (size_t i = 0; i < j.count; i++) {
        atomic_init(&j.shares[i].next, (size_t)((uint64_t)items * i / j.count));
        j.shares[i].end = (size_t)((uint64_t)items * (i + 1) / j.count);
    }
    lead(threads->pool, &j);
}
