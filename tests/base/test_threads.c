/* Every item of a job runs once, and no worker's number is in use twice at a time. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/threads.h"
#include "support/check.h"

enum { THREADS = 5, MOST_ITEMS = 40, JOBS = 300 };

typedef struct {
    qm_threads threads;
    int runs[MOST_ITEMS];
    atomic_bool busy[THREADS];
    atomic_int faults;
} tally;

static void count_item(void *context, size_t item, size_t worker)
{
    tally *t = context;
    t->faults += worker >= THREADS || atomic_exchange(&t->busy[worker], true);
    t->runs[item]++;
    if (item == 0)
        sched_yield(); /* so that the others get a turn on any number of cores */
    t->busy[worker % THREADS] = false;
}

static void run_jobs(tally *t)
{
    const qm_threads *threads = &t->threads;
    t->faults += qm_threads_count(threads) != THREADS;
    for (size_t job = 0; job < JOBS; job++) {
        const size_t items = job % (MOST_ITEMS + 1);
        qm_threads_run(threads, items, count_item, t);
        for (size_t item = 0; item < MOST_ITEMS; item++) {
            t->faults += t->runs[item] != (item < items);
            t->runs[item] = 0;
        }
    }
}

TEST(jobs_are_done_whole_before_and_after_a_sleep)
{
    qm_error err;
    tally t = {0};
    EXPECT_OK(qm_threads_start(&t.threads, THREADS, &err));
    run_jobs(&t);
    usleep(50 * 1000);
    run_jobs(&t);
    qm_threads_stop(&t.threads);
    assert_int_equal(t.faults, 0);
}

TEST(a_forked_child_does_them_alone)
{
    qm_error err;
    tally t = {0};
    EXPECT_OK(qm_threads_start(&t.threads, THREADS, &err));
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        run_jobs(&t);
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
        cmocka_unit_test(jobs_are_done_whole_before_and_after_a_sleep),
        cmocka_unit_test(a_forked_child_does_them_alone)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
