#include "kernels/harness.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "kernels/emulated/emulated.h"

enum { TRIALS = 200, FEW_TRIALS = 12, PATTERN = 0x3c };
static const double timing_seconds = 0.05;

size_t draw_size(trial *t, size_t least, size_t most, size_t timed)
{
    return t->timed ? timed : (size_t)random_int(&t->random, (int64_t)least, (int64_t)most);
}

bool draw_rarely(trial *t, int odds)
{
    return !t->timed && random_int(&t->random, 1, odds) == 1;
}

void *guarded(trial *t, size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), room = qm_round_up(bytes, page);
    uint8_t *start = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(start != MAP_FAILED && t->buffer_count < MOST_BUFFERS &&
               mprotect(start + page, room, PROT_READ | PROT_WRITE) == 0,
           "no room for a buffer");
    t->buffers[t->buffer_count].start = start;
    t->buffers[t->buffer_count++].size = room + 2 * page;
    return memset(start + page + (t->guard_front ? 0 : room - bytes), PATTERN, bytes);
}

uint8_t *draw_bytes(trial *t, size_t count)
{
    /* Runs of 255 against runs of -128 or 127 are what saturates a 16-bit sum of products. */
    static const uint8_t extremes[] = {255, 255, 128, 127, 0};
    uint8_t *bytes = guarded(t, count), extreme = 0;
    for (size_t i = 0; i < count; i++) {
        if (i % 16 == 0)
            extreme = extremes[random_int(&t->random, 0, QM_COUNT(extremes) - 1)];
        bytes[i] = t->extreme ? extreme : (uint8_t)random_int(&t->random, 0, UINT8_MAX);
    }
    return bytes;
}

int32_t *draw_ints(trial *t, size_t count, int32_t least, int32_t most)
{
    int32_t *ints = guarded(t, count * sizeof *ints);
    for (size_t i = 0; i < count; i++)
        ints[i] = (int32_t)random_int(&t->random, least, most);
    return ints;
}

float *draw_floats(trial *t, size_t count, float least, float most)
{
    float *floats = guarded(t, count * sizeof *floats);
    for (size_t i = 0; i < count; i++)
        floats[i] = random_float(&t->random, least, most);
    return floats;
}

void *exact_output(trial *t, size_t bytes)
{
    void *output = guarded(t, bytes);
    t->output = output;
    t->output_bytes = bytes;
    return output;
}

float *float_output(trial *t, size_t count, float tolerance)
{
    t->tolerance = tolerance;
    return exact_output(t, count * sizeof(float));
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void start_runs(trial *t, double work)
{
    t->work = work;
    t->started = 0;
    t->best_seconds = INFINITY;
    t->deadline = t->timed ? seconds() + timing_seconds : 0;
}

bool next_run(trial *t)
{
    const bool first = t->started == 0;
    const double now = seconds();
    if (!first)
        t->best_seconds = fmin(t->best_seconds, now - t->started);
    t->started = now;
    return first || now < t->deadline;
}

static void run_trial(trial *t, const kernel_case *c, qm_isa isa, const kernel_forms *forms,
                      uint64_t seed, bool timed)
{
    *t = (trial){.isa = isa,
                 .kernels = forms->kernels,
                 .curves = forms->curves,
                 .random = {seed * 0x9e3779b97f4a7c15U},
                 .timed = timed,
                 .extreme = seed % 8 >= 6,
                 .guard_front = seed % 2 == 1};
    c->run(t);
    EXPECT(t->output, "%s names no output", c->name);
}

static void end_trial(trial *t)
{
    for (size_t i = 0; i < t->buffer_count; i++)
        munmap(t->buffers[i].start, t->buffers[i].size);
}

/* The offset of the first difference, or the size of the output. */
static size_t first_difference(const trial *wanted, const trial *got)
{
    const uint8_t *a = wanted->output, *b = got->output;
    const size_t size = wanted->tolerance > 0 ? sizeof(float) : 1;
    size_t at = 0;
    for (; at < wanted->output_bytes; at += size) {
        if (memcmp(a + at, b + at, size) == 0)
            continue;
        if (size == 1)
            break;
        const float x = *(const float *)(a + at), y = *(const float *)(b + at);
        if (!(fabsf(x - y) <= wanted->tolerance) && !(isnan(x) && isnan(y)))
            break;
    }
    return at;
}

static kernel_forms native_forms(qm_isa isa)
{
    return (kernel_forms){qm_kernels_for(isa), qm_curve_kernels_for(isa)};
}

static void compare_with_scalar(const kernel_case *c, qm_isa isa, const kernel_forms *forms,
                                unsigned long trials)
{
    const kernel_forms scalar = native_forms(QM_ISA_SCALAR);
    for (unsigned seed = 0; seed < trials; seed++) {
        trial wanted, got;
        run_trial(&wanted, c, QM_ISA_SCALAR, &scalar, seed, false);
        run_trial(&got, c, isa, forms, seed, false);
        const size_t at = first_difference(&wanted, &got);
        EXPECT(at == wanted.output_bytes, "%s differs on %s with seed %u, at byte %zu of %zu",
               c->name, qm_isa_names[isa], seed, at, wanted.output_bytes);
        end_trial(&wanted);
        end_trial(&got);
    }
}

/* An emulation also runs beside the real thing, though less often, so that it cannot rot. */
static void compare_forms(void **state)
{
    const kernel_case *c = *state;
    const char *asked = getenv("QMILL_TRIALS"); /* fewer, for an emulator */
    const unsigned long trials = asked ? strtoul(asked, NULL, 10) : TRIALS;
    for (qm_isa isa = QM_ISA_SCALAR + 1; isa < QM_ISA_COUNT; isa++) {
        const bool native = qm_isa_available(isa);
        kernel_forms forms;
        if (emulate_forms(isa, false, &forms)) {
            print_message("%s is emulated%s\n", qm_isa_names[isa], native ? " too" : "");
            compare_with_scalar(c, isa, &forms, native ? FEW_TRIALS : trials);
            emulate_forms(isa, true, &forms);
            compare_with_scalar(c, isa, &forms, FEW_TRIALS);
        } else if (!native) {
            print_message("%s cannot run here, and is not tested\n", qm_isa_names[isa]);
        }
        if (native) {
            forms = native_forms(isa);
            compare_with_scalar(c, isa, &forms, trials);
        }
    }
}

static void time_forms(const kernel_case *c)
{
    printf("%-28s", c->name);
    for (qm_isa isa = QM_ISA_SCALAR; isa < QM_ISA_COUNT; isa++) {
        if (!qm_isa_available(isa))
            continue;
        const kernel_forms forms = native_forms(isa);
        trial t;
        run_trial(&t, c, isa, &forms, 0, true);
        printf("  %s %7.2f G/s", qm_isa_names[isa], t.work / t.best_seconds * 1e-9);
        end_trial(&t);
    }
    printf("\n");
}

int run_kernel_cases(const kernel_case *cases, size_t count, int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "--time") == 0) {
        for (size_t i = 0; i < count; i++)
            time_forms(&cases[i]);
        return 0;
    }
    struct CMUnitTest *tests = calloc(count + 1, sizeof *tests);
    EXPECT(tests, "no memory");
    for (size_t i = 0; i < count; i++)
        tests[i] =
            (struct CMUnitTest){cases[i].name, compare_forms, .initial_state = (void *)&cases[i]};
    const int failures = _cmocka_run_group_tests("kernels", tests, count, NULL, NULL);
    free(tests);
    return failures;
}
