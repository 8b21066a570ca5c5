#include "cli/budget.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "cli/flags.h"
#include "cli/inputs.h"

typedef struct {
    char text[64];
} phrase;

bool has_budget(const cli *c)
{
    return c->values[FLAG_MIN_SQNR] || c->values[FLAG_MAX_DROP] || c->values[FLAG_MAX_BYTES];
}

/* A number from zero up. A size may end in a unit. */
static exit_code read_amount(const cli *c, flag_id id, double *out)
{
    static const struct {
        const char *name;
        double factor;
    } units[] = {{"", 1}, {"kB", 1e3}, {"MB", 1e6}, {"GB", 1e9}};
    const char *text = c->values[id];
    if (!text)
        return EXIT_DONE;
    char *end;
    const double number = strtod(text, &end);
    for (size_t i = 0; end != text && i < (id == FLAG_MAX_BYTES ? COUNT(units) : 1); i++) {
        *out = number * units[i].factor;
        if (strcmp(end, units[i].name) == 0 && *out < (double)PTRDIFF_MAX &&
            (id == FLAG_MAX_DROP    ? *out >= 0
             : id == FLAG_MAX_BYTES ? *out >= 1
                                    : *out > 0))
            return EXIT_DONE;
    }
    return bad_value(c, id, text);
}

exit_code read_budget(const cli *c, qm_quantize_options *options)
{
    double bytes = 0;
    CLI_TRY(read_amount(c, FLAG_MIN_SQNR, &options->min_sqnr));
    CLI_TRY(read_amount(c, FLAG_MAX_DROP, &options->max_drop));
    CLI_TRY(read_amount(c, FLAG_MAX_BYTES, &bytes));
    options->max_bytes = (size_t)bytes;
    options->labels = c->values[FLAG_LABELS];
    if (!c->values[FLAG_MAX_DROP] != !options->labels)
        return wrong_call(c, "--max-drop and --labels go together");
    if (has_budget(c) && !c->values[FLAG_CALIB])
        return wrong_call(c, "a budget needs samples; give --calib DATA");
    return EXIT_DONE;
}

file_path recipe_path(const cli *c)
{
    static const char extension[] = ".onnx";
    const char *output = c->values[FLAG_OUTPUT];
    size_t length = strlen(output);
    if (length > strlen(extension) && strcmp(output + length - strlen(extension), extension) == 0)
        length -= strlen(extension);
    file_path path;
    (void)snprintf(path.text, sizeof path.text, "%.*s.recipe.yaml", (int)length, output);
    return path;
}

exit_code open_validation(cli *c, qm_quantize_options *options)
{
    if (c->values[FLAG_VALIDATION])
        CLI_TRY(open_samples(c, FLAG_VALIDATION, &c->validation));
    options->validation = c->validation;
    return EXIT_DONE;
}

static phrase reached(const cli *c, const qm_budget_report *budget)
{
    phrase words = {"exact outputs"};
    if (c->values[FLAG_MIN_SQNR] && budget->reached == INFINITY)
        return words;
    (void)snprintf(words.text, sizeof words.text,
                   c->values[FLAG_MIN_SQNR]   ? "%.1f dB"
                   : c->values[FLAG_MAX_DROP] ? "a drop of %.2f points"
                                              : "%.0f bytes",
                   budget->reached);
    return words;
}

void print_budget(const cli *c, const qm_budget_report *budget)
{
    printf("budget       met with %s", reached(c, budget).text);
    if (budget->changed == 0)
        printf(", without any change\n");
    else
        printf(", by giving %s to %zu operator%s\n",
               c->values[FLAG_MAX_BYTES] ? "4-bit weights" : "more bits", budget->changed,
               budget->changed == 1 ? "" : "s");
    printf("cost         %.0f%% of the multiply-accumulates are on 8 bits or fewer\n",
           budget->int8_percent);
    printf("%13sa run takes %.3g ms, and %.3g ms without the budget\nrecipe       ", "", budget->ms,
           budget->plain_ms);
    print_text(recipe_path(c).text, 0);
    putchar('\n');
}

json_t *json_budget(const cli *c, const qm_budget_report *budget)
{
    return json_pack("{sb so sI so so so so}", "met", budget->met, "reached",
                     json_figure(budget->reached), "changed", (json_int_t)budget->changed,
                     "int8_percent", json_figure(budget->int8_percent), "ms",
                     json_figure(budget->ms), "plain_ms", json_figure(budget->plain_ms),
                     "recipe_file", json_text(recipe_path(c).text));
}

exit_code budget_missed(const cli *c, const qm_budget_report *budget)
{
    const char *why = c->values[FLAG_MAX_BYTES] && budget->changed == 0
                          ? ", and no layer gets smaller with 4-bit weights for this target"
                          : "";
    complain("the budget cannot be met: the closest is %s%s. No model was written; --recipe %s in "
             "place of the budget gives that one",
             reached(c, budget).text, why, recipe_path(c).text);
    return EXIT_BUDGET_MISSED;
}
