/* The frame around every fuzzer.
 *
 * A finding is a crash, a leak, a sanitizer's report, a failed FUZZ_CHECK, or an input that takes
 * more than FUZZ_HANG_SECONDS of processor time. A refusal is not one, so large allocations fail
 * here instead of ending the program. */
#ifndef QM_TESTS_FUZZ_H
#define QM_TESTS_FUZZ_H

#include <stdlib.h>

#include "base/file.h"

enum { FUZZ_HANG_SECONDS = 20 };

/* What each fuzz_NAME.c defines. The bytes end where their allocation does. */
void fuzz_one(qm_bytes input);

#define FUZZ_CHECK(condition, ...)                                                                 \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fuzz_fail(__VA_ARGS__);                                                                \
    } while (0)
_Noreturn void fuzz_fail(const char *format, ...) QM_PRINTF(1, 2);

/* Whether a call succeeded. If it did not, it must have left a message, which this takes away
 * again. `err` starts zeroed. FUZZ_VERBOSE in the environment prints the messages. */
bool fuzz_ok(qm_status status, qm_error *err);

/* A path in a scratch folder. Asking for a name again takes no more memory. */
const char *fuzz_path(const char *name);
/* Writes a file there, and returns its path. */
const char *fuzz_file(const char *name, qm_bytes bytes);

/* From now on there is no memory for a tensor of more bytes. That keeps honest work short. */
void fuzz_limit_tensors(size_t bytes);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#endif
