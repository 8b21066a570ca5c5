/* Every item of a job runs once, and no worker's number is in use twice at a time. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/threads.h"
#include "support/check.h"

enum { THREADS = 5, MOST_ITEMS = 40, JOBS = 500 };

typedef struct {
    qm_threads threads;
    pthread_t caller;
    int runs[MOST_ITEMS];
    atomic_bool busy[THREADS];
    atomic_int faults;
} tally;

static void count_item(void *context, size_t item, size_t worker)
{
    tally *t = context;
    t->faults += worker >= THREADS || atomic_exchange(&t->busy[worker], true);
    t->runs[item]++;
    t->busy[worker % THREADS] = false;
}

static void run_jobs(void *context)
{
    tally *t = context;
    const qm_threads *threads = &t->threads;
    t->faults += !pthread_equal(pthread_self(), t->caller) || qm_threads_count(threads) != THREADS;
    for (size_t job = 0; job < JOBS; job++) {
        const size_t items = job % (MOST_ITEMS + 1);
        qm_threads_run(threads, items, count_item, t);
        for (size_t item = 0; item < MOST_ITEMS; item++) {
            t->faults += t->runs[item] != (item < items);
            t->runs[item] = 0;
        }
    }
}

TEST(jobs_are_done_whole_on_free_and_on_held_threads)
{
    qm_error err;
    tally t = {.caller = pthread_self()};
    EXPECT_OK(qm_threads_start(&t.threads, THREADS, &err));
    qm_threads_hold(&t.threads, run_jobs, &t);
    run_jobs(&t);
    qm_threads_hold(&t.threads, run_jobs, &t);
    qm_threads_stop(&t.threads);
    assert_int_equal(t.faults, 0);
}

TEST(a_forked_child_does_them_alone)
{
    qm_error err;
    tally t = {.caller = pthread_self()};
    EXPECT_OK(qm_threads_start(&t.threads, THREADS, &err));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        qm_threads_hold(&t.threads, run_jobs, &t);
        qm_threads_stop(&t.threads);
        _exit(t.faults);
    }
    int status = -1;
    waitpid(child, &status, 0);
    qm_threads_stop(&t.threads);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(jobs_are_done_whole_on_free_and_on_held_threads),
        cmocka_unit_test(a_forked_child_does_them_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
