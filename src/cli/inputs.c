#include "cli/inputs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/flags.h"
#include "cli/output.h"

enum { LONGEST_NAME = 1024 };

static exit_code apply_shape(cli *c, qm_model *model, const char *setting)
{
    const char *equals = strrchr(setting, '=');
    qm_shape shape = {0};
    if (!equals || (shape.rank = parse_dimensions(equals + 1, shape.dims, QM_MAX_RANK)) < 0)
        return bad_value(c, FLAG_SHAPE, setting);
    char name[LONGEST_NAME];
    (void)snprintf(name, sizeof name, "%.*s", (int)(equals - setting), setting);
    return outcome(c, qm_model_set_shape(model, name, &shape, &c->err));
}

static exit_code apply_state(cli *c, qm_model *model, const char *setting)
{
    const char *equals = strchr(setting, '=');
    if (!equals)
        return bad_value(c, FLAG_STATE, setting);
    char output[LONGEST_NAME];
    (void)snprintf(output, sizeof output, "%.*s", (int)(equals - setting), setting);
    return outcome(c, qm_model_add_state(model, output, equals + 1, &c->err));
}

exit_code open_model(cli *c, size_t index)
{
    CLI_TRY(outcome(c, qm_model_load(c->operands[index], &c->models[index], &c->err)));
    for (size_t i = 0; i < c->repeat_count; i++)
        if (c->repeats[i].flag == FLAG_SHAPE)
            CLI_TRY(apply_shape(c, c->models[index], c->repeats[i].value));
    for (size_t i = 0; i < c->repeat_count; i++)
        if (c->repeats[i].flag == FLAG_STATE)
            CLI_TRY(apply_state(c, c->models[index], c->repeats[i].value));
    return EXIT_DONE;
}

/* N gives {N, 0}. */
static exit_code read_size(const cli *c, flag_id flag, int size[2])
{
    int64_t dims[2] = {0};
    if (!c->values[flag])
        return EXIT_DONE;
    const int count = parse_dimensions(c->values[flag], dims, 2);
    if (count < 1 || dims[0] < 1 || dims[count - 1] < 1 || dims[0] > INT32_MAX ||
        dims[1] > INT32_MAX)
        return bad_value(c, flag, c->values[flag]);
    size[0] = (int)dims[0];
    size[1] = (int)dims[1];
    return EXIT_DONE;
}

/* One number for all channels, or three. */
static exit_code read_channels(const cli *c, flag_id flag, float numbers[3], const float **out)
{
    const char *text = c->values[flag];
    for (int count = 1; text && count <= 3; count++) {
        char *end;
        numbers[count - 1] = strtof(text, &end);
        if (end == text || !isfinite(numbers[count - 1]) || (*end ? *end != ',' : count == 2))
            break;
        if (count == 1)
            numbers[1] = numbers[2] = numbers[0];
        if (!*end) {
            *out = numbers;
            return EXIT_DONE;
        }
        text = end + 1;
    }
    return text ? bad_value(c, flag, c->values[flag]) : EXIT_DONE;
}

exit_code open_samples(cli *c, flag_id flag, qm_data **out)
{
    qm_data_options options = {sizeof options, .letterbox = c->values[FLAG_LETTERBOX],
                               .bgr = c->values[FLAG_BGR]};
    float mean[3], std[3];
    int preset = -1;
    CLI_TRY(flag_choice(c, FLAG_PREPROCESS, &preset));
    options.preprocess = (qm_preprocess)(QM_PREPROCESS_IMAGENET + preset);
    CLI_TRY(read_size(c, FLAG_RESIZE, options.resize));
    CLI_TRY(read_size(c, FLAG_CROP, options.crop));
    if (!options.crop[1])
        options.crop[1] = options.crop[0];
    CLI_TRY(read_channels(c, FLAG_MEAN, mean, &options.mean));
    CLI_TRY(read_channels(c, FLAG_STD, std, &options.std));
    return outcome(c, qm_data_open(c->values[flag], c->models[0], &options, out, &c->err));
}

exit_code open_data(cli *c, flag_id flag)
{
    return open_samples(c, flag, &c->data);
}

exit_code open_session(cli *c)
{
    qm_session_options options = {sizeof options, .isa = c->values[FLAG_ISA],
                                  .profile = c->values[FLAG_PROFILE]};
    int engine = QM_ENGINE_FAST;
    CLI_TRY(flag_choice(c, FLAG_ENGINE, &engine));
    CLI_TRY(flag_count(c, FLAG_THREADS, &options.threads));
    options.engine = (qm_engine_kind)engine;
    const qm_status status = qm_session_create(c->models[0], &options, &c->session, &c->err);
    return status == QM_ERR_ARGUMENT ? wrong_call(c, "%s", c->err.message) : outcome(c, status);
}

exit_code read_quantize_options(cli *c, qm_quantize_options *options)
{
    *options = (qm_quantize_options){.size = sizeof *options};
    int effort = QM_EFFORT_DEFAULT, policy = -1, mode = QM_MODE_STATIC, weights = QM_WEIGHTS_INT8;
    static const qm_dtype io_types[] = {QM_UNDEFINED, QM_INT8, QM_UINT8};
    int io = 0;
    CLI_TRY(flag_choice(c, FLAG_IO, &io));
    CLI_TRY(flag_choice(c, FLAG_MODE, &mode));
    CLI_TRY(flag_choice(c, FLAG_WEIGHTS, &weights));
    CLI_TRY(flag_count(c, FLAG_GROUP_SIZE, &options->group_size));
    CLI_TRY(flag_choice(c, FLAG_EFFORT, &effort));
    CLI_TRY(flag_choice(c, FLAG_POLICY, &policy));
    CLI_TRY(flag_count(c, FLAG_THREADS, &options->threads));
    if (c->values[FLAG_TARGET])
        CLI_TRY(outcome(c, qm_target_load(c->values[FLAG_TARGET], &c->target, &c->err)));
    if (c->values[FLAG_RECIPE])
        CLI_TRY(outcome(c, qm_recipe_load(c->values[FLAG_RECIPE], &c->recipe, &c->err)));
    for (size_t i = 0; i < c->repeat_count; i++)
        if (c->repeats[i].flag == FLAG_STATS)
            c->stats[options->stats_count++] = c->repeats[i].value;
    options->stats = c->stats;
    options->target = c->target;
    options->recipe = c->recipe;
    options->io = io_types[io];
    options->mode = (qm_mode)mode;
    options->weights = (qm_weight_type)weights;
    options->per_token = c->values[FLAG_PER_TOKEN];
    options->standard_ops = c->values[FLAG_STANDARD_OPS];
    options->effort = (qm_effort)effort;
    options->policy = (qm_policy)(QM_POLICY_CONSERVATIVE + policy);
    return EXIT_DONE;
}
