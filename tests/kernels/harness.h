/* One harness for all kernels. A case draws its shapes and inputs from a seeded trial, calls one
 * kernel, and names the output. The harness runs it with the same seed on the scalar form and on
 * each SIMD form, and compares the outputs. Given --time, it times every form instead. */
#ifndef QM_TESTS_KERNELS_HARNESS_H
#define QM_TESTS_KERNELS_HARNESS_H

#include "kernels/curves.h"
#include "support/check.h"

enum { MOST_BUFFERS = 24 };

typedef struct {
    qm_isa isa;
    qm_kernels kernels;
    const qm_curve_kernels *curves; /* may be NULL */
    rng random;
    bool timed;
    bool extreme; /* the inputs should be the worst there are */

    /* The rest is the harness's. */
    bool guard_front;
    struct {
        void *start;
        size_t size;
    } buffers[MOST_BUFFERS];
    size_t buffer_count;
    const void *output;
    size_t output_bytes;
    float tolerance;
    double work, started, deadline, best_seconds;
} trial;

/* A random size, or `timed` when timing. */
size_t draw_size(trial *t, size_t least, size_t most, size_t timed);
/* True in one of `odds` trials, and never when timing. */
bool draw_rarely(trial *t, int odds);

/* Each buffer lasts for the trial, and touches a page that faults: after its end in half of the
 * trials, and before its start in the others. This one is filled with a fixed pattern. */
void *guarded(trial *t, size_t bytes);
uint8_t *draw_bytes(trial *t, size_t count);
int32_t *draw_ints(trial *t, size_t count, int32_t least, int32_t most);
float *draw_floats(trial *t, size_t count, float least, float most);

/* A buffer that all forms must leave the same: exactly, or as floats within `tolerance`. */
void *exact_output(trial *t, size_t bytes);
float *float_output(trial *t, size_t count, float tolerance);

/* Runs the next statement once, or, when timing, for a while. `work` counts its multiply-adds, or
 * else its elements. */
#define MEASURE(t, work) for (start_runs(t, (double)(work)); next_run(t);)
void start_runs(trial *t, double work);
bool next_run(trial *t);

typedef struct {
    const char *name;
    void (*run)(trial *t);
} kernel_case;

/* The whole of a program's main(). */
int run_kernel_cases(const kernel_case *cases, size_t count, int argc, char **argv);

/* ---- What several kernels take (stages.c) ---- */

/* An output stage that spreads sums of about +-`magnitude` over the codes. */
qm_requant draw_requant(trial *t, size_t channels, float magnitude, bool may_give_floats);
qm_bounds draw_bounds(trial *t);

#endif
