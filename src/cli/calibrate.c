#include "cli/files.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"

static exit_code calibrate(cli *c)
{
    qm_quantize_options options;
    CLI_TRY(read_quantize_options(c, &options));
    CLI_TRY(open_model(c, 0));
    CLI_TRY(open_data(c, FLAG_CALIB));
    CLI_TRY(check_outputs(c, &c->values[FLAG_OUTPUT], 1));
    options.progress = show_progress(c);
    const char *path = c->values[FLAG_OUTPUT];
    size_t samples;
    CLI_TRY(outcome(c, qm_calibrate(c->models[0], c->data, &options, path, &samples, &c->err)));
    if (c->values[FLAG_JSON])
        return print_json(json_pack("{sI}", "samples", (json_int_t)samples));
    if (c->values[FLAG_QUIET])
        return EXIT_DONE;
    printf("wrote        ");
    print_text(path, 0);
    printf(" with the statistics of %zu samples\n", samples);
    return EXIT_DONE;
}

const command calibrate_command = {
    .name = "calibrate",
    .usage = "MODEL --calib DATA -o STATS [flags]",
    .summary = "Take the statistics of a shard of the samples, for 'quantize --stats'",
    .example = "resnet18.onnx --calib shard7 --preprocess imagenet -o shard7.stats",
    .least_operands = 1,
    .most_operands = 1,
    .flags = FLAG(OUTPUT) | FLAG(CALIB) | FLAG(TARGET) | FLAG(RECIPE) | FLAG(EFFORT) |
             FLAG(POLICY) | FLAG(SHAPE) | FLAG(STATE) | IMAGE_FLAGS | FLAG(THREADS) | FLAG(JSON) |
             FLAG(QUIET),
    .required_flags = FLAG(OUTPUT) | FLAG(CALIB),
    .run = calibrate,
};
