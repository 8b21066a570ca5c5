/* What the commands share. They use the library through its public header only. */
#ifndef QM_CLI_CLI_H
#define QM_CLI_CLI_H

#include <qmill/qmill.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_WRONG_CALL = 2,
    EXIT_BUDGET_MISSED = 3
} exit_code;

#define CLI_TRY(call)                                                                              \
    do {                                                                                           \
        const exit_code tried = (call);                                                            \
        if (tried != EXIT_DONE)                                                                    \
            return tried;                                                                          \
    } while (0)

/* In the order in which --help lists them. */
typedef enum {
    FLAG_OUTPUT,
    FLAG_CALIB,
    FLAG_STATS,
    FLAG_INPUT,
    FLAG_DATA,
    FLAG_LABELS,
    FLAG_TARGET,
    FLAG_RECIPE,
    FLAG_MODE,
    FLAG_WEIGHTS,
    FLAG_GROUP_SIZE,
    FLAG_PER_TOKEN,
    FLAG_STANDARD_OPS,
    FLAG_EFFORT,
    FLAG_MIN_SQNR,
    FLAG_MAX_DROP,
    FLAG_MAX_BYTES,
    FLAG_VALIDATION,
    FLAG_HTML,
    FLAG_POLICY,
    FLAG_IO,
    FLAG_EXTERNAL_DATA,
    FLAG_FORMAT,
    FLAG_CACHE_HEADER,
    FLAG_NAME,
    FLAG_ENGINE,
    FLAG_ISA,
    FLAG_RUNS,
    FLAG_PROFILE,
    FLAG_OPS,
    FLAG_SHAPE,
    FLAG_STATE,
    FLAG_PREPROCESS,
    FLAG_RESIZE,
    FLAG_CROP,
    FLAG_LETTERBOX,
    FLAG_MEAN,
    FLAG_STD,
    FLAG_BGR,
    FLAG_THREADS,
    FLAG_JSON,
    FLAG_QUIET,
    FLAG_COUNT,
} flag_id;

#define FLAG(name) (UINT64_C(1) << FLAG_##name)
#define IMAGE_FLAGS                                                                                \
    (FLAG(PREPROCESS) | FLAG(RESIZE) | FLAG(CROP) | FLAG(LETTERBOX) | FLAG(MEAN) | FLAG(STD) |     \
     FLAG(BGR))

enum { MOST_OPERANDS = 256, MOST_REPEATS = 4096 };

/* A parsed call, and what the command has opened. main() releases that, so commands just return. */
typedef struct {
    const struct command *command;
    const char *operands[MOST_OPERANDS];
    const char *values[FLAG_COUNT]; /* NULL if absent; "" for a switch that is on */
    struct {
        flag_id flag;
        const char *value;
    } repeats[MOST_REPEATS]; /* of the flags that may be given more than once */
    size_t repeat_count;
    const char *stats[MOST_REPEATS]; /* the values of --stats */

    qm_model *models[MOST_OPERANDS];
    qm_data *data, *validation;
    qm_target *target;
    qm_recipe *recipe;
    qm_session *session;
    const void *report;
    qm_error err;
} cli;

typedef struct command {
    const char *name, *usage, *summary, *example;
    size_t least_operands, most_operands;
    uint64_t flags, required_flags;
    exit_code (*run)(cli *c);
} command;

extern const command quantize_command, calibrate_command, run_command, compare_command,
    bench_command, inspect_command, targets_command, export_command, codegen_command;

#endif
