#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"

static exit_code print_as_json(const char *folder, const qm_export_report *report)
{
    json_t *parts = json_array();
    for (size_t i = 0; i < report->part_count; i++) {
        const qm_part_report *part = report->parts[i];
        json_t *files = json_array();
        for (size_t k = 0; k < part->file_count; k++)
            files = json_extend(files, json_text(part->files[k]));
        parts = json_extend(parts,
                            json_pack("{ss? ss so so}", "platform",
                                      part->platform[0] ? part->platform : NULL, "format",
                                      part->format, "files", files, "note", json_text(part->note)));
    }
    return print_json(json_pack("{so so}", "folder", json_text(folder), "parts", parts));
}

static void print_summary(const char *folder, const qm_export_report *report)
{
    printf("wrote manifest.json and %zu part%s to ", report->part_count,
           report->part_count == 1 ? "" : "s");
    print_text(folder, 0);
    putchar('\n');
    for (size_t i = 0; i < report->part_count; i++) {
        const qm_part_report *part = report->parts[i];
        printf("  ");
        print_text(part->platform[0] ? part->platform : "the model", 0);
        printf(" as %s:", part->format);
        for (size_t k = 0; k < part->file_count; k++)
            printf(" %s", part->files[k]);
        putchar('\n');
    }
}

static exit_code export_model(cli *c)
{
    const char *folder = c->values[FLAG_OUTPUT];
    int known;
    CLI_TRY(flag_choice(c, FLAG_FORMAT, &known));
    CLI_TRY(open_model(c, 0));
    const qm_export_options options = {sizeof options, c->values[FLAG_FORMAT], show_progress(c),
                                       c->values[FLAG_CACHE_HEADER]};
    const qm_export_report *report;
    CLI_TRY(outcome(c, qm_export(c->models[0], folder, &options, &report, &c->err)));
    c->report = report;
    for (size_t i = 0; i < report->part_count; i++)
        if (report->parts[i]->note[0])
            complain("warning: %s", report->parts[i]->note);
    if (c->values[FLAG_JSON])
        return print_as_json(folder, report);
    if (!c->values[FLAG_QUIET])
        print_summary(folder, report);
    return EXIT_DONE;
}

const command export_command = {
    .name = "export",
    .usage = "QUANT.onnx -o DIR [flags]",
    .summary = "Write the files that the target's toolchain reads",
    .example = "int8.onnx -o deploy",
    .least_operands = 1,
    .most_operands = 1,
    .flags =
        FLAG(OUTPUT) | FLAG(FORMAT) | FLAG(CACHE_HEADER) | FLAG(SHAPE) | FLAG(JSON) | FLAG(QUIET),
    .required_flags = FLAG(OUTPUT),
    .run = export_model,
};
