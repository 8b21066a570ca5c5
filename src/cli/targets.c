#include <string.h>

#include "cli/output.h"

static json_t *json_target(const qm_target_info *info, bool whole)
{
    return json_pack("{ss so so ss ss so*}", "name", info->name, "id",
                     info->id ? json_integer(info->id) : json_null(), "description",
                     json_text(info->description), "checked", info->checked, "definition",
                     info->own_definition ? "ours" : "vendor", "yaml",
                     whole ? json_text(info->yaml) : NULL);
}

static const char *how_checked(const qm_target_info *info)
{
    return strcmp(info->checked, "runtime") == 0 ? "run in the vendor's runtime"
           : strcmp(info->checked, "tool") == 0  ? "parsed by the vendor's tool"
                                                 : "from documentation only";
}

static void print_line(const qm_target_info *info)
{
    char id[16] = "";
    if (info->id)
        (void)snprintf(id, sizeof id, "%d", info->id);
    printf("%-18s%4s  %-28s %s%s\n", info->name, id, how_checked(info), info->description,
           info->own_definition ? " (the definition is ours)" : "");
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
