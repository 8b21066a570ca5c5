/* cmocka, and what every test needs beside it. */
#ifndef QM_TESTS_CHECK_H
#define QM_TESTS_CHECK_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/memory.h"

/* Defines a test without naming the state that cmocka passes. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Fails with a printf message. cmocka does not return from that; abort() tells the analyzer so. */
#define EXPECT(condition, ...)                                                                     \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            print_error(__VA_ARGS__);                                                              \
            print_error("\n");                                                                     \
            fail();                                                                                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Both need a `qm_error err` in scope, which `call` fills. */
#define EXPECT_OK(call) EXPECT((call) == QM_OK, "%s: %s", #call, err.message)
#define EXPECT_ERROR(call, status, words)                                                          \
    EXPECT(is_error(call, status, &err, words), "%s: wanted '%s', got '%s'", #call, words,         \
           err.message)

bool is_error(qm_status got, qm_status wanted, const qm_error *err, const char *words);

/* Seeded random numbers: the same on every run and machine. */
typedef struct {
    uint64_t state;
} rng;

/* Both ends are included. */
int64_t random_int(rng *source, int64_t low, int64_t high);
float random_float(rng *source, float low, float high);

/* A path in a folder that is made on first use and removed when the program ends. */
const char *scratch_path(const char *name);
/* Writes a file there, and returns its path. */
const char *scratch_file(const char *name, const void *bytes, size_t size);

#endif
