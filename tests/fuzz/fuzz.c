#include "fuzz/fuzz.h"

#include <signal.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "support/check.h"

static size_t tensor_limit = SIZE_MAX;

/* NOLINTBEGIN(bugprone-reserved-identifier): the sanitizers and the linker choose these names. */
QM_API const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=256:handle_abort=1:"
           "quarantine_size_mb=32:malloc_context_size=12";
}

QM_API const char *__ubsan_default_options(void);
const char *__ubsan_default_options(void)
{
    return "print_stacktrace=1";
}

void *__real_qm_os_alloc(size_t alignment, size_t size);
void *__wrap_qm_os_alloc(size_t alignment, size_t size);
void *__wrap_qm_os_alloc(size_t alignment, size_t size)
{
    return size > tensor_limit ? NULL : __real_qm_os_alloc(alignment, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

void fuzz_limit_tensors(size_t bytes)
{
    tensor_limit = bytes;
}

void fuzz_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)fputs("check failed: ", stderr);
    (void)vfprintf(stderr, format, arguments);
    (void)fputc('\n', stderr);
    va_end(arguments);
    abort();
}

bool fuzz_ok(qm_status status, qm_error *err)
{
    FUZZ_CHECK(status == QM_OK || err->message[0], "status %d came without a message", status);
    if (status != QM_OK && getenv("FUZZ_VERBOSE"))
        (void)fprintf(stderr, "refused: %s\n", err->message);
    err->message[0] = '\0';
    return status == QM_OK;
}

const char *fuzz_path(const char *name)
{
    static const char *paths[64];
    static size_t folder_length;
    if (!folder_length)
        folder_length = strlen(scratch_path(""));
    for (size_t i = 0; i < QM_COUNT(paths); i++) {
        if (!paths[i])
            paths[i] = scratch_path(name);
        if (strcmp(paths[i] + folder_length, name) == 0)
            return paths[i];
    }
    fuzz_fail("too many scratch names");
}

const char *fuzz_file(const char *name, qm_bytes bytes)
{
    const char *path = fuzz_path(name);
    (void)remove(path); /* some file systems wait for the disk when a file is overwritten */
    FILE *file = fopen(path, "wb");
    FUZZ_CHECK(file && fwrite(bytes.data, 1, bytes.size, file) == bytes.size && fclose(file) == 0,
               "cannot write %s", path);
    return path;
}

static void report_hang(int signal_number)
{
    static const char message[] = "check failed: this input hangs\n";
    (void)signal_number;
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    abort();
}

/* libFuzzer's own timeout follows the wall clock, and so blames the input for a busy machine. */
static void allow_seconds(int seconds)
{
    (void)signal(SIGPROF, report_hang);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds}, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    allow_seconds(FUZZ_HANG_SECONDS);
    fuzz_one((qm_bytes){data, size});
    allow_seconds(0);
    return 0;
}
