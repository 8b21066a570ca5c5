#include "cli/operators.h"

#include <string.h>

#include "cli/flags.h"
#include "cli/inputs.h"
#include "cli/output.h"

/* Keeps the array sorted, with each name once. False if there is no memory. */
static bool insert_name(json_t *names, const char *name)
{
    size_t at = 0;
    int order = 1;
    while (at < json_array_size(names) &&
           (order = strcmp(name, json_string_value(json_array_get(names, at)))) > 0)
        at++;
    return order == 0 || json_array_insert_new(names, at, json_text(name)) == 0;
}

static exit_code add_operators(cli *c, size_t index, json_t *names)
{
    const qm_operator_list *list;
    CLI_TRY(open_model(c, index));
    CLI_TRY(outcome(c, qm_list_operators(c->models[index], &list, &c->err)));
    bool complete = true;
    for (size_t i = 0; complete && i < list->count; i++)
        complete = insert_name(names, list->names[i]);
    qm_report_free(list);
    if (!complete)
        complain("out of memory");
    return complete ? EXIT_DONE : EXIT_FAILED;
}

static exit_code print_all(cli *c, json_t *names)
{
    for (size_t i = 0; i < MOST_OPERANDS && c->operands[i]; i++)
        CLI_TRY(add_operators(c, i, names));
    if (c->values[FLAG_JSON])
        return print_json(json_pack("{sO}", "ops", names));
    for (size_t i = 0; i < json_array_size(names); i++)
        printf("%s%s", i ? "," : "", json_string_value(json_array_get(names, i)));
    putchar('\n');
    return EXIT_DONE;
}

exit_code print_operators(cli *c)
{
    if (c->values[FLAG_TARGET] || c->values[FLAG_RECIPE] || c->values[FLAG_POLICY])
        return wrong_call(c, "--ops lists what a model needs as it is; quantize it first");
    json_t *names = json_array();
    const exit_code code = print_all(c, names);
    json_decref(names);
    return code;
}
