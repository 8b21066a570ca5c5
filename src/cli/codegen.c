#include <inttypes.h>

#include "cli/inputs.h"
#include "cli/output.h"

static exit_code print_as_json(const char *folder, const qm_code_report *report)
{
    json_t *files = json_array();
    for (size_t i = 0; i < report->file_count; i++)
        files = json_extend(files, json_text(report->files[i]));
    return print_json(
        json_pack("{so ss so sI sI sI sI so}", "folder", json_text(folder), "name", report->name,
                  "files", files, "flash_bytes", (json_int_t)report->flash_bytes, "ram_bytes",
                  (json_int_t)report->arena_bytes + (json_int_t)report->io_bytes, "arena_bytes",
                  (json_int_t)report->arena_bytes, "macs", (json_int_t)report->macs, "float_node",
                  report->float_node[0] ? json_text(report->float_node) : json_null()));
}

static void print_summary(const char *folder, const qm_code_report *report)
{
    printf("wrote  ");
    for (size_t i = 0; i < report->file_count; i++)
        printf("%s %s", report->files[i], i + 1 < report->file_count ? "" : "in ");
    print_text(folder, 0);
    printf("\nflash  %zu bytes of constants, and a few KB of code\n", report->flash_bytes);
    printf("RAM    %zu bytes: an arena of %zu, and %zu of inputs and outputs\n",
           report->arena_bytes + report->io_bytes, report->arena_bytes, report->io_bytes);
    printf("work   %" PRIu64 " multiply-accumulates, with ", report->macs);
    if (!report->float_node[0]) {
        printf("no floating point\n");
        return;
    }
    printf("floating point, first in '");
    print_text(report->float_node, 0);
    printf("'\n");
}

static exit_code generate(cli *c)
{
    const char *folder = c->values[FLAG_OUTPUT];
    CLI_TRY(open_model(c, 0));
    const qm_code_options options = {sizeof options, c->values[FLAG_NAME]};
    const qm_code_report *report;
    CLI_TRY(outcome(c, qm_generate_code(c->models[0], folder, &options, &report, &c->err)));
    c->report = report;
    if (c->values[FLAG_JSON])
        return print_as_json(folder, report);
    if (!c->values[FLAG_QUIET])
        print_summary(folder, report);
    return EXIT_DONE;
}

const command codegen_command = {
    .name = "codegen",
    .usage = "QUANT.onnx -o DIR [flags]",
    .summary = "Write a quantized model as freestanding C, for a microcontroller",
    .example = "int8.onnx -o generated --name keywords",
    .least_operands = 1,
    .most_operands = 1,
    .flags = FLAG(OUTPUT) | FLAG(NAME) | FLAG(SHAPE) | FLAG(JSON) | FLAG(QUIET),
    .required_flags = FLAG(OUTPUT),
    .run = generate,
};
