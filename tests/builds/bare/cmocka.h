/* Stands in for cmocka in a cross build of tests/kernels. The first failure ends the program. */
#ifndef QM_TESTS_BUILDS_BARE_CMOCKA_H
#define QM_TESTS_BUILDS_BARE_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>

#define print_message printf
#define print_error printf
#define fail() exit(EXIT_FAILURE)

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    void *initial_state;
};

static inline int run_all(struct CMUnitTest *tests, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tests[i].test_func(&tests[i].initial_state);
    return 0;
}

#define _cmocka_run_group_tests(name, tests, count, setup, teardown) run_all(tests, count)

#endif
