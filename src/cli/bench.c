#include <inttypes.h>
#include <stdlib.h>

#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"

typedef struct {
    qm_tensor *inputs;
    size_t input_count;
    double *times; /* in milliseconds, sorted once they are all in */
    size_t runs;
    double load_ms; /* up to the first result */
} benchmark;

static exit_code out_of_memory(void)
{
    complain("out of memory");
    return EXIT_FAILED;
}

/* An open batch is taken as 1. */
static bool is_open(const qm_shape *shape)
{
    bool open = shape->rank == QM_UNKNOWN;
    for (int axis = 1; axis < shape->rank; axis++)
        open |= shape->dims[axis] == QM_UNKNOWN;
    return open;
}

static void print_shape_flag(FILE *out, const qm_port *port)
{
    enum { LIKELY_SIZE = 128 };
    (void)fprintf(out, " --shape %s=%s", port->name, port->shape.rank == QM_UNKNOWN ? "SHAPE" : "");
    for (int axis = 0; axis < port->shape.rank; axis++) {
        const int64_t size = port->shape.dims[axis], guess = axis ? LIKELY_SIZE : 1;
        (void)fprintf(out, "%s%" PRId64, axis ? "x" : "", size == QM_UNKNOWN ? guess : size);
    }
}

static exit_code ask_for_shapes(const cli *c)
{
    char flags[sizeof c->err.message] = "";
    FILE *out = fmemopen(flags, sizeof flags - 1, "w");
    if (!out)
        return out_of_memory();
    const qm_port *port;
    for (size_t i = 0; (port = qm_model_input(c->models[0], i)); i++)
        if (is_open(&port->shape))
            print_shape_flag(out, port);
    (void)fclose(out);
    return wrong_call(c, "%s: fix the open dimensions of its inputs, as in%s", c->operands[0],
                      flags);
}

/* Floats and codes get noise; all other types get zeros, which are valid as indices. */
static exit_code make_input(const cli *c, const qm_port *port, qm_tensor *input)
{
    *input = (qm_tensor){port->dtype, port->shape, NULL};
    if (input->shape.dims[0] == QM_UNKNOWN)
        input->shape.dims[0] = 1;
    if (is_open(&input->shape))
        return ask_for_shapes(c);
    size_t count = 1;
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (__builtin_mul_overflow(count, (size_t)input->shape.dims[axis], &count))
            return out_of_memory();
    input->data =
        calloc(count ? count : 1, port->dtype == QM_FLOAT32 ? sizeof(float) : sizeof(int64_t));
    if (!input->data)
        return out_of_memory();
    uint32_t state = 1;
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        if (port->scale > 0)
            ((uint8_t *)input->data)[i] = (uint8_t)(state >> 24);
        else if (port->dtype == QM_FLOAT32)
            ((float *)input->data)[i] = (float)state * 0x1p-32F;
    }
    return EXIT_DONE;
}

static exit_code time_run(cli *c, const benchmark *b, double *ms)
{
    const qm_tensor *outputs;
    const double start = seconds_now();
    const qm_status status =
        qm_session_run(c->session, b->inputs, b->input_count, &outputs, &c->err);
    *ms = 1e3 * (seconds_now() - start);
    return outcome(c, status);
}

static int by_value(const void *a, const void *b)
{
    const double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static exit_code measure(cli *c, benchmark *b)
{
    enum { DEFAULT_MS = 2000, LEAST_RUNS = 5, MOST_RUNS = 10000 };
    CLI_TRY(flag_count(c, FLAG_RUNS, &b->runs));
    const double start = seconds_now();
    CLI_TRY(open_model(c, 0));
    CLI_TRY(open_session(c));
    const double opening_ms = 1e3 * (seconds_now() - start);
    b->inputs = calloc(qm_model_input_count(c->models[0]) + 1, sizeof *b->inputs);
    if (!b->inputs)
        return out_of_memory();
    for (const qm_port *port; (port = qm_model_input(c->models[0], b->input_count));)
        CLI_TRY(make_input(c, port, &b->inputs[b->input_count++]));

    double first_ms, warm_ms;
    CLI_TRY(time_run(c, b, &first_ms));
    CLI_TRY(time_run(c, b, &warm_ms));
    b->load_ms = opening_ms + first_ms;
    if (b->runs == 0)
        b->runs = warm_ms * MOST_RUNS < DEFAULT_MS ? MOST_RUNS
                                                   : LEAST_RUNS + (size_t)(DEFAULT_MS / warm_ms);
    b->times = calloc(b->runs, sizeof *b->times);
    if (!b->times)
        return out_of_memory();
    for (size_t i = 0; i < b->runs; i++)
        CLI_TRY(time_run(c, b, &b->times[i]));
    qsort(b->times, b->runs, sizeof *b->times, by_value);
    return EXIT_DONE;
}

static json_t *json_steps(const qm_profile *profile)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < profile->step_count; i++) {
        const qm_step_report *step = profile->steps[i];
        steps =
            json_extend(steps, json_pack("{so ss sf sI sI}", "node", json_text(step->node),
                                         "kernel", step->kernel, "ms", step->ms, "macs",
                                         (json_int_t)step->macs, "bytes", (json_int_t)step->bytes));
    }
    return steps;
}

static void print_steps(const qm_profile *profile)
{
    printf("%9s %8s %9s  %-18s %s\n", "ms", "GMAC/s", "kB", "kernel", "node");
    for (size_t i = 0; i < profile->step_count; i++) {
        const qm_step_report *step = profile->steps[i];
        printf("%9.3f ", step->ms);
        if (step->macs && step->ms > 0)
            printf("%8.1f", (double)step->macs / step->ms / 1e6);
        else
            printf("%8s", "");
        printf(" %9.1f  %-18s ", (double)step->bytes / 1e3, step->kernel);
        print_text(step->node, 0);
        putchar('\n');
    }
    putchar('\n');
}

static exit_code print_result(cli *c, const benchmark *b)
{
    const qm_profile *profile = NULL;
    if (c->values[FLAG_PROFILE])
        CLI_TRY(outcome(c, qm_session_profile(c->session, &profile, &c->err)));
    c->report = profile;
    const double median = (b->times[(b->runs - 1) / 2] + b->times[b->runs / 2]) / 2;
    const size_t threads = qm_session_threads(c->session);
    if (c->values[FLAG_JSON])
        return print_json(json_pack(
            "{sf sf sf sI sI ss so*}", "min_ms", b->times[0], "median_ms", median, "load_ms",
            b->load_ms, "runs", (json_int_t)b->runs, "threads", (json_int_t)threads, "isa",
            qm_session_isa(c->session), "steps", profile ? json_steps(profile) : NULL));
    if (profile)
        print_steps(profile);
    printf("inference    %.3f ms median, %.3f ms best, of %zu runs\n", median, b->times[0],
           b->runs);
    printf("load         %.1f ms to the first result\n", b->load_ms);
    printf("on           %s, %zu thread%s\n", qm_session_isa(c->session), threads,
           threads == 1 ? "" : "s");
    return EXIT_DONE;
}

static exit_code bench(cli *c)
{
    benchmark b = {0};
    exit_code code = measure(c, &b);
    if (code == EXIT_DONE)
        code = print_result(c, &b);
    for (size_t i = 0; i < b.input_count; i++)
        free(b.inputs[i].data);
    free(b.inputs);
    free(b.times);
    return code;
}

const command bench_command = {
    .name = "bench",
    .usage = "MODEL [flags]",
    .summary = "Time one inference, from the model's inputs to its outputs",
    .example = "int8.onnx --threads 1 --profile",
    .least_operands = 1,
    .most_operands = 1,
    .flags = FLAG(ISA) | FLAG(RUNS) | FLAG(PROFILE) | FLAG(SHAPE) | FLAG(THREADS) | FLAG(JSON) |
             FLAG(QUIET),
    .run = bench,
};
