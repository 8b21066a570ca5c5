#include <math.h>
#include <string.h>

#include "cli/files.h"
#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"

static json_t *json_layers(const qm_comparison *result)
{
    json_t *list = json_array();
    for (size_t i = 0; i < result->layer_count; i++) {
        const qm_layer_report *l = result->layers[i];
        list = json_extend(list, json_pack("{so so so so so so so so so so}", "name",
                                           json_text(l->name), "node", json_text(l->node), "op",
                                           json_text(l->op), "sqnr_db", json_figure(l->sqnr_db),
                                           "own_sqnr_db", json_figure(l->own_sqnr_db), "clipped",
                                           json_figure(l->clipped), "min", json_figure(l->min),
                                           "max", json_figure(l->max), "low", json_figure(l->low),
                                           "high", json_figure(l->high)));
    }
    return list;
}

static exit_code print_as_json(const qm_comparison *result)
{
    const bool labelled = !isnan(result->top1_float);
    return print_json(json_pack("{sI so so so* so* so}", "samples", (json_int_t)result->samples,
                                "outputs", json_tensors(result->outputs, result->output_count),
                                "agreement", json_figure(result->agreement), "top1_float",
                                labelled ? json_figure(result->top1_float) : NULL, "top1_quant",
                                labelled ? json_figure(result->top1_quant) : NULL, "layers",
                                json_layers(result)));
}

static void print_worst_layers(const qm_comparison *result)
{
    const qm_layer_report *worst[5];
    const size_t count = find_worst_layers(result, worst, COUNT(worst));
    if (count > 0)
        printf("worst layers  by itself     in all  clipped  values\n");
    for (size_t i = 0; i < count; i++) {
        char values[64];
        (void)snprintf(values, sizeof values, "%.3g to %.3g", worst[i]->min, worst[i]->max);
        printf("%20.1f dB%8.1f dB%8.3f%%  %-18s ", worst[i]->own_sqnr_db, worst[i]->sqnr_db,
               worst[i]->clipped, values);
        print_text(layer_title(worst[i]), 0);
        putchar('\n');
    }
}

static void print_summary(const qm_comparison *result)
{
    printf("samples      %zu\n", result->samples);
    print_outputs_sqnr(result);
    if (!isnan(result->agreement))
        printf("agreement    %.1f%% have the float model's answer\n", result->agreement);
    if (!isnan(result->top1_float))
        printf("top-1        %.1f%% float, %.1f%% quantized\n", result->top1_float,
               result->top1_quant);
    print_worst_layers(result);
}

/* -1 if the model cannot be inspected; comparing it will say why. */
static int has_quantized_nodes(const qm_model *model)
{
    const qm_inspection *inspection;
    if (qm_inspect(model, NULL, &inspection, NULL) != QM_OK)
        return -1;
    bool found = false;
    for (size_t i = 0; i < inspection->node_count; i++) {
        const char *platform = inspection->nodes[i]->platform;
        found |= strcmp(platform, "fp32") != 0 && strcmp(platform, "shape_or_index") != 0;
    }
    qm_report_free(inspection);
    return found;
}

static void warn_if_swapped(const cli *c)
{
    if (has_quantized_nodes(c->models[1]) == 0 && has_quantized_nodes(c->models[0]) == 1)
        complain("warning: %s is quantized and %s is not; the float model goes first",
                 c->operands[0], c->operands[1]);
}

static exit_code compare(cli *c)
{
    qm_compare_options options = {sizeof options, .labels = c->values[FLAG_LABELS],
                                  .html = c->values[FLAG_HTML]};
    int engine = QM_ENGINE_FAST;
    CLI_TRY(flag_choice(c, FLAG_ENGINE, &engine));
    CLI_TRY(flag_count(c, FLAG_THREADS, &options.threads));
    CLI_TRY(open_model(c, 0));
    CLI_TRY(open_model(c, 1));
    warn_if_swapped(c);
    CLI_TRY(open_data(c, FLAG_DATA));
    if (options.html)
        CLI_TRY(check_outputs(c, &c->values[FLAG_HTML], 1));
    options.engine = (qm_engine_kind)engine;
    options.progress = show_progress(c);
    const qm_comparison *result;
    CLI_TRY(
        outcome(c, qm_compare(c->models[0], c->models[1], c->data, &options, &result, &c->err)));
    c->report = result;
    if (options.html)
        CLI_TRY(write_file(c, c->values[FLAG_HTML], result->html, NULL));
    warn_of_shape_mismatches(result);
    if (c->values[FLAG_JSON])
        return print_as_json(result);
    print_summary(result);
    return EXIT_DONE;
}

const command compare_command = {
    .name = "compare",
    .usage = "FLOAT QUANT --data DATA [flags]",
    .summary = "Measure what quantization lost, at the outputs and at each layer",
    .example = "resnet18.onnx int8.onnx --data photos --preprocess imagenet --labels labels.txt",
    .least_operands = 2,
    .most_operands = 2,
    .flags = FLAG(DATA) | FLAG(LABELS) | FLAG(HTML) | FLAG(ENGINE) | FLAG(SHAPE) | FLAG(STATE) |
             IMAGE_FLAGS | FLAG(THREADS) | FLAG(JSON) | FLAG(QUIET),
    .required_flags = FLAG(DATA),
    .run = compare,
};
