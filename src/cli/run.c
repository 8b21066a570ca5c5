#include "cli/files.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"

static exit_code print_result(const cli *c)
{
    const qm_model *model = c->models[0];
    const qm_port *output;
    if (c->values[FLAG_JSON]) {
        json_t *names = json_array();
        for (size_t i = 0; (output = qm_model_output(model, i)); i++)
            names = json_extend(names, json_text(output->name));
        return print_json(
            json_pack("{so so}", "file", json_text(c->values[FLAG_OUTPUT]), "outputs", names));
    }
    printf("wrote ");
    for (size_t i = 0; (output = qm_model_output(model, i)); i++) {
        print_text(output->name, 0);
        printf("%s", qm_model_output(model, i + 1) ? ", " : " to ");
    }
    print_text(c->values[FLAG_OUTPUT], 0);
    putchar('\n');
    return EXIT_DONE;
}

static exit_code run(cli *c)
{
    CLI_TRY(open_model(c, 0));
    if (!c->values[FLAG_INPUT] && qm_model_input_count(c->models[0]) > 0)
        return wrong_call(c, "run needs --input DATA");
    CLI_TRY(open_session(c));
    if (c->values[FLAG_INPUT])
        CLI_TRY(open_data(c, FLAG_INPUT));
    CLI_TRY(check_outputs(c, &c->values[FLAG_OUTPUT], 1));
    const qm_progress progress = show_progress(c);
    CLI_TRY(outcome(
        c, qm_session_run_data(c->session, c->data, c->values[FLAG_OUTPUT], &progress, &c->err)));
    return c->values[FLAG_QUIET] && !c->values[FLAG_JSON] ? EXIT_DONE : print_result(c);
}

const command run_command = {
    .name = "run",
    .usage = "MODEL --input DATA -o OUT.npz [flags]",
    .summary = "Run a float or quantized model, and save its outputs",
    .example = "int8.onnx --input photos --preprocess imagenet -o scores.npz",
    .least_operands = 1,
    .most_operands = 1,
    .flags = FLAG(OUTPUT) | FLAG(INPUT) | FLAG(ENGINE) | FLAG(ISA) | FLAG(SHAPE) | FLAG(STATE) |
             IMAGE_FLAGS | FLAG(THREADS) | FLAG(JSON) | FLAG(QUIET),
    .required_flags = FLAG(OUTPUT),
    .run = run,
};
