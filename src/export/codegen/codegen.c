#include "export/codegen/codegen.h"

#include "base/folder.h"
#include "base/plain_locale.h"
#include "export/codegen/arena.h"
#include "export/codegen/files.h"
#include "export/codegen/lower/lower.h"
#include "export/codegen/spelling.h"
#include "ops/ports.h"

static const struct {
    const char *suffix;
    qm_print_fn *print;
} files[] = {
    {".h", qm_print_header},
    {".c", qm_print_model},
    {"_weights.h", qm_print_weights},
    {"_kernels.h", qm_print_kernels},
    {"_self_test.c", qm_print_self_test},
};

/* The kernels' names start with qm_, and a folder on the include path hides the headers that
 * generated code uses. */
static bool is_taken(const char *name)
{
    static const char *const taken[] = {"stdbool", "stddef", "stdint", "stdio", "string", "qm"};
    const qm_spelling lower = qm_identifier_part(name, strlen(name));
    for (size_t i = 0; i < QM_COUNT(taken); i++)
        if (qm_same(lower.text, taken[i]))
            return true;
    return strncmp(lower.text, "qm_", 3) == 0;
}

static qm_status name_program(qm_program *p, const char *given, const char *model_path)
{
    if (given && (!qm_is_plain_identifier(given) || is_taken(given)))
        return QM_FAIL(
            p->err, QM_ERR_ARGUMENT,
            "the name '%s' will not do in C: it needs a letter and then up to %d letters, "
            "digits or underscores, and must be neither qm_... nor a standard header's",
            given, QM_LONGEST_NAME - 1);
    const char *file = qm_path_name(model_path), *dot = strrchr(file, '.');
    const qm_spelling stem = qm_identifier_part(file, dot ? (size_t)(dot - file) : strlen(file));
    if (given || (qm_is_plain_identifier(stem.text) && !is_taken(stem.text)))
        p->name = qm_format_text(p, "%s", given ? given : stem.text);
    else
        p->name = qm_format_text(p, "model%s%.40s", stem.text[0] ? "_" : "", stem.text);
    return qm_program_status(p);
}

/* One of several takes its name from the model, or its number if that is no help. */
static const char *name_parameter(qm_program *p, const char *side, const qm_value_list *ports,
                                  size_t index)
{
    if (ports->count == 1)
        return side;
    const char *own = ports->items[index]->name;
    const qm_spelling part = qm_identifier_part(own, strlen(own));
    bool helps = qm_is_plain_identifier(part.text) && strncmp(part.text, side, strlen(side)) != 0;
    for (size_t i = 0; helps && i < ports->count; i++) {
        const char *other = ports->items[i]->name;
        helps = i == index || !qm_same(qm_identifier_part(other, strlen(other)).text, part.text);
    }
    return helps ? qm_format_text(p, "%s_%s", side, part.text)
                 : qm_format_text(p, "%s_%zu", side, index);
}

/* The scales of the ports show only in the model as it was read. */
static qm_status list_parameters(qm_program *p, const qm_graph *source)
{
    const qm_graph *graph = p->plan.graph;
    p->input_count = graph->inputs.count;
    p->parameter_count = p->input_count + graph->outputs.count;
    p->parameters = qm_program_alloc(p, p->parameter_count, sizeof *p->parameters);
    for (size_t i = 0; p->parameters && i < p->parameter_count; i++) {
        const bool is_input = i < p->input_count;
        const size_t index = is_input ? i : i - p->input_count;
        const qm_value_list *ports = is_input ? &source->inputs : &source->outputs;
        const qm_value *value = (is_input ? graph->inputs : graph->outputs).items[index];
        qm_port port = qm_port_of(ports->items[index]);
        port.dtype = value->tensor.dtype;
        port.shape = p->plan.slots[value->id].tensor.shape;
        p->parameters[i] =
            (qm_parameter){port, name_parameter(p, is_input ? "input" : "output", ports, index)};
    }
    return qm_program_status(p);
}

static qm_status find_shapes(qm_program *p)
{
    qm_tensor *inputs;
    const qm_status status = qm_declared_inputs(p->plan.graph, &p->plan.arena, &inputs, p->err);
    if (status == QM_ERR_DATA)
        qm_error_append(p->err, "; generated code needs it fixed, as by --shape NAME=1x3x96x96");
    return status == QM_OK ? qm_plan_shapes(&p->plan, inputs) : status;
}

static qm_status lower(qm_program *p, const qm_module *source, const char *name)
{
    QM_TRY(name_program(p, name, source->path));
    QM_TRY_AT(find_shapes(p), p->err, "%s", source->path);
    QM_TRY(list_parameters(p, source->graph));
    QM_TRY_AT(qm_lower_graph(p), p->err, "%s", source->path);
    return QM_OK;
}

/* Tables by channel cost flash. They are taken only if they rid the program of floats, or stand for
 * an operator that has no kernel. */
static qm_status lower_at_best(qm_program *p, const qm_module *source, const char *name)
{
    qm_program tabled = {.plan.graph = p->plan.graph, .by_tables = true};
    const qm_status status = lower(p, source, name);
    if (status == QM_OK ? !p->float_node : status != QM_ERR_UNSUPPORTED)
        return status;
    tabled.plan.runtime.err = tabled.err = p->err;
    const qm_status second = lower(&tabled, source, name);
    const bool better = status != QM_OK || (second == QM_OK && !tabled.float_node);
    qm_program_free(better ? p : &tabled);
    if (better)
        *p = tabled;
    return better || second == QM_ERR_NOMEM ? second : status;
}

static qm_status write_file(qm_program *p, qm_folder *folder, const char *name, qm_print_fn *print)
{
    const char *path = qm_folder_stage(folder, name);
    qm_draft draft = {0};
    qm_status status = path ? qm_draft_open(&draft, path, p->err) : QM_NOMEM(p->err);
    if (status == QM_OK)
        status = print(draft.stream, p);
    if (status == QM_OK)
        status = qm_draft_commit(&draft, p->err);
    qm_draft_close(&draft);
    return status;
}

static qm_status write_files(qm_program *p, const qm_module *source, qm_folder *folder,
                             const qm_code_report *report)
{
    for (const qm_module *module = source; module; module = module->origin)
        for (size_t i = 0; i < module->files.count; i++)
            QM_TRY(qm_folder_protect(folder, module->files.items[i].path, p->err));
    for (size_t i = 0; i < QM_COUNT(files); i++)
        QM_TRY(write_file(p, folder, report->files[i], files[i].print));
    return qm_folder_commit(folder, p->err);
}

static qm_status fill_report(const qm_program *p, qm_code_report *report, qm_arena *arena)
{
    const char **names = QM_NEW(arena, const char *, QM_COUNT(files));
    *report = (qm_code_report){
        qm_arena_string(arena, p->name),
        names,
        QM_COUNT(files),
        .flash_bytes = p->flash_bytes,
        .arena_bytes = p->arena_bytes,
        .macs = p->macs,
        .float_node = qm_arena_string(arena, p->float_node ? qm_node_label(p->float_node) : "")};
    bool complete = names && report->name && report->float_node;
    for (size_t i = 0; complete && i < QM_COUNT(files); i++)
        complete = (names[i] = qm_arena_printf(arena, "%s%s", p->name, files[i].suffix)) != NULL;
    for (size_t i = 0; i < p->parameter_count; i++) {
        const qm_port *port = &p->parameters[i].port;
        report->io_bytes += qm_shape_count(&port->shape) * qm_dtype_size(port->dtype);
    }
    return complete ? QM_OK : QM_NOMEM(p->err);
}

static qm_status generate(qm_program *p, const qm_module *source, const char *path,
                          qm_code_report *report, qm_arena *arena)
{
    QM_TRY_AT(qm_plan_arena(p), p->err, "%s", source->path);
    QM_TRY(fill_report(p, report, arena));
    qm_folder folder;
    qm_status status = qm_folder_open(&folder, path, p->err);
    if (status == QM_OK)
        status = write_files(p, source, &folder, report);
    qm_folder_close(&folder);
    return status;
}

static qm_status generate_module(qm_module *source, const char *path, const char *name,
                                 qm_code_report *report, qm_arena *arena, qm_error *err)
{
    qm_module *prepared;
    QM_TRY(qm_engine_prepare(source, &prepared, err));
    qm_program program = {.plan = {prepared->graph, .runtime.err = err}, .err = err};
    qm_status status = lower_at_best(&program, source, name);
    if (status == QM_OK)
        status = generate(&program, source, path, report, arena);
    qm_program_free(&program);
    qm_module_release(prepared);
    return status;
}

qm_status qm_generate_module(qm_module *source, const char *path, const char *name,
                             qm_code_report *report, qm_arena *arena, qm_error *err)
{
    locale_t callers;
    QM_TRY(qm_plain_locale_begin(&callers, err));
    const qm_status status = generate_module(source, path, name, report, arena, err);
    qm_plain_locale_end(callers);
    return status;
}
