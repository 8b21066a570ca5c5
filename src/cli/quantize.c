#include <string.h>

#include "cli/budget.h"
#include "cli/files.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "cli/ports.h"

static exit_code print_as_json(const cli *c, const qm_quantize_report *report)
{
    const qm_model *model = c->models[1];
    json_t *left = json_array();
    for (size_t i = 0; i < report->left_float_count; i++) {
        const qm_node_report *node = report->left_float[i];
        left = json_extend(left, json_pack("{so so so}", "node", json_text(node->name), "op",
                                           json_text(node->op), "reason", json_text(node->reason)));
    }
    const qm_comparison *check = report->check;
    return print_json(json_pack(
        "{ss sI sI sI sI so so s{so so} so*}", "target", report->target, "bytes_before",
        (json_int_t)report->bytes_before, "bytes_after", (json_int_t)report->bytes_after, "layers",
        (json_int_t)report->layers, "layers_quantized", (json_int_t)report->layers_quantized,
        "outputs", check ? json_tensors(check->outputs, check->output_count) : json_array(),
        "left_float", left, "io", "inputs", json_ports(model, qm_model_input), "outputs",
        json_ports(model, qm_model_output), "budget",
        report->budget ? json_budget(c, report->budget) : NULL));
}

/* A reason may end in the line of a recipe, and a budget's recipe has one for each layer. */
static size_t length_without_line(const char *reason)
{
    const char *colon = strrchr(reason, ':');
    return colon && !colon[1 + strspn(colon + 1, "0123456789")] ? (size_t)(colon - reason)
                                                                : strlen(reason);
}

static bool alike(const qm_node_report *a, const qm_node_report *b)
{
    const size_t length = length_without_line(a->reason);
    return strcmp(a->op, b->op) == 0 && length == length_without_line(b->reason) &&
           strncmp(a->reason, b->reason, length) == 0;
}

/* One line for each operator and reason. */
static void print_left_float(const qm_quantize_report *report)
{
    enum { MOST_LINES = 8 };
    const qm_node_report *kinds[MOST_LINES];
    size_t counts[MOST_LINES] = {0}, lines = 0, others = 0;
    for (size_t i = 0; i < report->left_float_count; i++) {
        size_t line = 0;
        while (line < lines && !alike(kinds[line], report->left_float[i]))
            line++;
        if (line == lines && lines < MOST_LINES)
            kinds[lines++] = report->left_float[i];
        ++*(line < MOST_LINES ? &counts[line] : &others);
    }
    if (lines == 0)
        printf("left float   nothing\n");
    for (size_t line = 0; line < lines; line++) {
        printf("%-13s%zu %s ('", line ? "" : "left float", counts[line], kinds[line]->op);
        print_text(kinds[line]->name, 0);
        printf("'%s): ", counts[line] > 1 ? ", ..." : "");
        print_text(kinds[line]->reason, 0);
        putchar('\n');
    }
    if (others)
        printf("%13sand %zu more; --json lists them all\n", "", others);
}

static void print_summary(const char *path, const qm_quantize_report *report)
{
    printf("wrote        ");
    print_text(path, 0);
    printf(" for %s, with %zu of %zu layers quantized\nsize         ", report->target,
           report->layers_quantized, report->layers);
    print_bytes(report->bytes_before);
    printf(" -> ");
    print_bytes(report->bytes_after);
    printf(" (%.0f%%)\n", 100.0 * (double)report->bytes_after / (double)report->bytes_before);
    if (report->check) {
        print_outputs_sqnr(report->check);
        printf("%13son %zu of the %zu calibration samples; 'qmill compare' measures on others\n",
               "", report->check->samples, report->calibration_samples);
    }
    print_left_float(report);
}

static void warn_of_broken(const cli *c, const qm_quantize_report *report,
                           const qm_tensor_report *output)
{
    enum { FEW_SAMPLES = 32 };
    const qm_layer_report *worst[3];
    const size_t count = find_worst_layers(report->check, worst, COUNT(worst));
    complain("warning: output '%s' keeps only %.1f dB; %s", output->name, output->sqnr_db,
             has_budget(c) ? "'qmill compare --html' shows where it is lost"
                           : "--min-sqnr 20 gives more bits to the layers that lose it");
    for (size_t i = 0; i < count; i++)
        complain("warning: '%s' keeps %.1f dB by itself", layer_title(worst[i]),
                 worst[i]->own_sqnr_db);
    if (count > 0 && report->calibration_samples < FEW_SAMPLES)
        complain("warning: the samples may be too few; give about 100, not %zu",
                 report->calibration_samples);
}

static void warn(const cli *c, const qm_quantize_report *report)
{
    const double least_usable_db = 10;
    if (report->layers_quantized == 0)
        complain("warning: %s has no convolution or matrix product that could be quantized",
                 c->operands[0]);
    if (report->blank_samples)
        complain("warning: the samples in %s are blank; calibrate on real ones",
                 c->values[c->values[FLAG_STATS] ? FLAG_STATS : FLAG_CALIB]);
    if (!report->check)
        return;
    warn_of_shape_mismatches(report->check);
    for (size_t i = 0; i < report->check->output_count; i++) {
        const qm_tensor_report *output = report->check->outputs[i];
        if (output->sqnr_db < least_usable_db && output->shape_mismatches == 0) {
            warn_of_broken(c, report, output);
            return;
        }
    }
}

static void warn_of_floats(const qm_model *model, port_fn *port_at, const char *kind,
                           const char *why)
{
    const qm_port *port;
    for (size_t i = 0; (port = port_at(model, i)); i++)
        if (strstr(qm_dtype_name(port->dtype), "float"))
            complain(
                "warning: %s '%s' stays float: %s, or is paired as a state with one that stays so",
                kind, port->name, why);
}

static exit_code check_files(const cli *c)
{
    file_path data; /* whether that is needed is known only at the end */
    (void)snprintf(data.text, sizeof data.text, "%s.data", c->values[FLAG_OUTPUT]);
    const file_path recipe = recipe_path(c);
    const char *const paths[] = {c->values[FLAG_OUTPUT], data.text, recipe.text};
    return check_outputs(c, paths, COUNT(paths) - !has_budget(c));
}

static exit_code save(cli *c)
{
    const qm_save_options options = {sizeof options,
                                     .external_data = c->values[FLAG_EXTERNAL_DATA]};
    return outcome(c, qm_model_save(c->models[1], c->values[FLAG_OUTPUT], &options, &c->err));
}

static exit_code quantize(cli *c)
{
    qm_quantize_options options;
    CLI_TRY(read_quantize_options(c, &options));
    CLI_TRY(read_budget(c, &options));
    CLI_TRY(open_model(c, 0));
    if (c->values[FLAG_CALIB])
        CLI_TRY(open_data(c, FLAG_CALIB));
    CLI_TRY(open_validation(c, &options));
    CLI_TRY(check_files(c));
    options.progress = show_progress(c);

    const bool silent = c->values[FLAG_QUIET] && !c->values[FLAG_JSON];
    const qm_quantize_report *report = NULL;
    const qm_status status = qm_quantize(c->models[0], c->data, &options, &c->models[1],
                                         silent && !has_budget(c) ? NULL : &report, &c->err);
    c->report = report;
    const bool plain = options.mode == QM_MODE_STATIC && options.weights != QM_WEIGHTS_FP16 &&
                       !options.group_size && !options.per_token && !has_budget(c) &&
                       !options.validation;
    if (status == QM_ERR_ARGUMENT && !plain)
        return wrong_call(c, "%s", c->err.message);
    if (status == QM_ERR_ARGUMENT && !c->data)
        return wrong_call(c, "%s; give --calib DATA, or try --mode dynamic", c->err.message);
    CLI_TRY(outcome(c, status));
    const qm_budget_report *budget = report ? report->budget : NULL;
    CLI_TRY(budget ? write_file(c, recipe_path(c).text, budget->recipe, budget->met ? save : NULL)
                   : save(c));
    if (budget && !budget->met && c->values[FLAG_JSON])
        CLI_TRY(print_as_json(c, report));
    if (budget && !budget->met) {
        warn_of_shape_mismatches(report->check);
        return budget_missed(c, budget);
    }
    if (options.io) {
        warn_of_floats(c->models[1], qm_model_input, "input", "it is unread, or a setting");
        warn_of_floats(c->models[1], qm_model_output, "output", "no node computes it");
    }
    if (!report || silent)
        return EXIT_DONE;
    warn(c, report);
    if (c->values[FLAG_JSON])
        return print_as_json(c, report);
    print_summary(c->values[FLAG_OUTPUT], report);
    if (budget)
        print_budget(c, budget);
    if (options.io)
        print_ports(c->models[1], 13);
    return EXIT_DONE;
}

const command quantize_command = {
    .name = "quantize",
    .usage = "MODEL -o OUT.onnx [--calib DATA] [flags]",
    .summary = "Quantize a float model, and write it as ONNX",
    .example = "resnet18.onnx --calib photos --preprocess imagenet -o int8.onnx",
    .least_operands = 1,
    .most_operands = 1,
    .flags = FLAG(OUTPUT) | FLAG(CALIB) | FLAG(STATS) | BUDGET_FLAGS | FLAG(TARGET) | FLAG(RECIPE) |
             FLAG(MODE) | FLAG(WEIGHTS) | FLAG(GROUP_SIZE) | FLAG(PER_TOKEN) | FLAG(STANDARD_OPS) |
             FLAG(EFFORT) | FLAG(POLICY) | FLAG(IO) | FLAG(EXTERNAL_DATA) | FLAG(SHAPE) |
             FLAG(STATE) | IMAGE_FLAGS | FLAG(THREADS) | FLAG(JSON) | FLAG(QUIET),
    .required_flags = FLAG(OUTPUT),
    .run = quantize,
};
