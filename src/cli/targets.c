#include "cli/output.h"

static json_t *json_target(const qm_target_info *info, bool whole)
{
    return json_pack("{ss so so so*}", "name", info->name, "id",
                     info->id ? json_integer(info->id) : json_null(), "description",
                     json_text(info->description), "yaml", whole ? json_text(info->yaml) : NULL);
}

static void print_line(const qm_target_info *info)
{
    printf("%-20s", info->name);
    if (info->id)
        printf("%4d  %s\n", info->id, info->description);
    else
        printf("%4s  %s\n", "", info->description);
}

static exit_code targets(cli *c)
{
    const char *chosen = c->operands[0], *name;
    json_t *list = c->values[FLAG_JSON] ? json_array() : NULL;
    for (size_t i = 0; (name = chosen ? (i ? NULL : chosen) : qm_target_builtin(i)); i++) {
        qm_target_free(c->target);
        if (outcome(c, qm_target_load(name, &c->target, &c->err)) != EXIT_DONE) {
            json_decref(list);
            return EXIT_FAILED;
        }
        const qm_target_info *info = qm_target_describe(c->target);
        if (c->values[FLAG_JSON])
            list = json_extend(list, json_target(info, chosen != NULL));
        else if (chosen)
            printf("%s", info->yaml);
        else
            print_line(info);
    }
    return c->values[FLAG_JSON] ? print_json(list) : EXIT_DONE;
}

const command targets_command = {
    .name = "targets",
    .usage = "[NAME] [--json]",
    .summary = "List the built-in targets, or print one's YAML",
    .example = "host_int8 > my_chip.yaml",
    .most_operands = 1,
    .flags = FLAG(JSON) | FLAG(QUIET),
    .run = targets,
};
