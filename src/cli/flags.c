#include "cli/flags.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output.h"

const flag_entry flag_table[FLAG_COUNT] = {
    [FLAG_OUTPUT] = {"-o", "PATH", "where to write the result", false},
    [FLAG_CALIB] = {"--calib", "DATA", "samples to calibrate on; about 100 real ones will do",
                    false},
    [FLAG_STATS] = {"--stats", "STATS...", "files of 'qmill calibrate', to merge", true},
    [FLAG_INPUT] = {"--input", "DATA", "the samples to run", false},
    [FLAG_DATA] = {"--data", "DATA", "the samples to compare on", false},
    [FLAG_LABELS] = {"--labels", "FILE", "lines of 'name class', or one class per sample", false},
    [FLAG_TARGET] = {"--target", "NAME|FILE", "the hardware; see 'qmill targets'", false},
    [FLAG_RECIPE] = {"--recipe", "FILE", "platforms, bit widths and patterns for chosen nodes",
                     false},
    [FLAG_MODE] = {"--mode", "static|dynamic|weight-only", "the last two need no data", false},
    [FLAG_WEIGHTS] = {"--weights", "int8|int4|fp16", "how weights are stored; fp16 is weight-only",
                      false},
    [FLAG_GROUP_SIZE] = {"--group-size", "N", "weight-only: weights per scale (default: 32)",
                         false},
    [FLAG_PER_TOKEN] = {"--per-token", NULL, "dynamic: a scale for each token", false},
    [FLAG_STANDARD_OPS] = {"--standard-ops", NULL, "write no com.microsoft operator", false},
    [FLAG_EFFORT] = {"--effort", "default|fast|best", "fast refines nothing; best takes its time",
                     false},
    [FLAG_MIN_SQNR] = {"--min-sqnr", "DB", "give layers more bits until every output keeps this",
                       false},
    [FLAG_MAX_DROP] = {"--max-drop", "POINTS",
                       "the same until top-1 falls by no more; needs --labels", false},
    [FLAG_MAX_BYTES] = {"--max-bytes", "BYTES",
                        "give layers 4-bit weights until it fits, as in 7.5MB", false},
    [FLAG_VALIDATION] = {"--validation", "DATA", "measure the budget on these (default: --calib)",
                         false},
    [FLAG_HTML] = {"--html", "FILE", "write a page that shows where the error arises", false},
    [FLAG_POLICY] = {"--policy", "conservative|aggressive|all-in|connected",
                     "how much to quantize around the layers", false},
    [FLAG_IO] = {"--io", "float|int8|uint8", "make the float inputs and outputs integer codes",
                 false},
    [FLAG_EXTERNAL_DATA] = {"--external-data", NULL, "write the weights to FILE.data", false},
    [FLAG_FORMAT] = {"--format",
                     "qdq|tensorrt|ncnn|mnn|tengine|encodings|ascend|pplnn|nxp|openvino|rknn",
                     "by default, the format of the model's target", false},
    [FLAG_CACHE_HEADER] = {"--cache-header", "TEXT", "tensorrt: the cache's version and calibrator",
                           false},
    [FLAG_NAME] = {"--name", "NAME", "of the files, and the prefix in C (default: the model's)",
                   false},
    [FLAG_ENGINE] = {"--engine", "fast|reference", "the reference engine is plain and slow", false},
    [FLAG_ISA] = {"--isa", "NAME", "scalar, avx2, avx512vnni or neon (default: the best)", false},
    [FLAG_RUNS] = {"--runs", "N", "how many to time (default: two seconds' worth)", false},
    [FLAG_PROFILE] = {"--profile", NULL, "time each step too", false},
    [FLAG_OPS] = {"--ops", NULL, "list the operators that the models need, for -DQMILL_OPS", false},
    [FLAG_SHAPE] = {"--shape", "NAME=1x3x224x224", "fix an input's symbolic dimensions", true},
    [FLAG_STATE] = {"--state", "OUTPUT=INPUT", "feed an output back to the next sample, from zeros",
                    true},
    [FLAG_PREPROCESS] = {"--preprocess", "imagenet|unit|raw",
                         "torchvision's steps, pixels in 0..1, or in 0..255", false},
    [FLAG_RESIZE] = {"--resize", "N|HxW", "scale the shorter side to N, or stretch to HxW", false},
    [FLAG_CROP] = {"--crop", "N|HxW", "then take the centre", false},
    [FLAG_LETTERBOX] = {"--letterbox", NULL, "fit the whole image, and pad it", false},
    [FLAG_MEAN] = {"--mean", "M|R,G,B", "subtract this, in 0..1 or in 0..255", false},
    [FLAG_STD] = {"--std", "S|R,G,B", "then divide by this", false},
    [FLAG_BGR] = {"--bgr", NULL, "put blue first", false},
    [FLAG_THREADS] = {"--threads", "N", "default: one per processor", false},
    [FLAG_JSON] = {"--json", NULL, "print the result as JSON", false},
    [FLAG_QUIET] = {"--quiet", NULL, "print no progress and no summary", false},
};

static bool among(uint64_t set, int id)
{
    return set >> id & 1;
}

void print_help(const command *which)
{
    enum { HELP_COLUMN = 34 };
    printf("usage: qmill %s %s\n\n%s.\n\n", which->name, which->usage, which->summary);
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!among(which->flags, id))
            continue;
        int width = printf("  %s %s", flag_table[id].name,
                           flag_table[id].value ? flag_table[id].value : "");
        if (width >= HELP_COLUMN)
            width = printf("\n") - 1;
        printf("%*s%s\n", HELP_COLUMN - width, "", flag_table[id].help);
    }
    if (which->flags & IMAGE_FLAGS)
        printf("\nDATA is a .npy or .npz file, or a folder of those, of TensorProto files or of "
               "images.\n");
    printf("\nexample:\n  qmill %s %s\n", which->name, which->example);
}

exit_code wrong_call(const cli *c, const char *format, ...)
{
    qm_error text;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text.message, sizeof text.message, format, arguments);
    va_end(arguments);
    complain("%s; see 'qmill %s --help'", text.message, c->command->name);
    return EXIT_WRONG_CALL;
}

exit_code bad_value(const cli *c, flag_id id, const char *value)
{
    return wrong_call(c, "%s takes %s, not '%s'", flag_table[id].name, flag_table[id].value, value);
}

static int find_flag(const cli *c, const char *word, size_t length)
{
    if (length == strlen("--output") && strncmp(word, "--output", length) == 0)
        return find_flag(c, "-o", 2);
    for (int id = 0; id < FLAG_COUNT; id++)
        if (among(c->command->flags, id) && strlen(flag_table[id].name) == length &&
            strncmp(word, flag_table[id].name, length) == 0)
            return id;
    return -1;
}

static exit_code keep_value(cli *c, flag_id id, const char *value)
{
    const flag_entry *f = &flag_table[id];
    if (f->repeats ? c->repeat_count == MOST_REPEATS : c->values[id] != NULL)
        return wrong_call(c, "%s is given %s", f->name, f->repeats ? "too often" : "twice");
    c->values[id] = value ? value : "";
    if (f->repeats) {
        c->repeats[c->repeat_count].flag = id;
        c->repeats[c->repeat_count++].value = value;
    }
    return EXIT_DONE;
}

/* `next` is the following argument, or NULL; *took_next says whether it was the flag's value. */
static exit_code parse_flag(cli *c, const char *word, const char *next, bool *took_next)
{
    const size_t length = strcspn(word, "=");
    const int id = find_flag(c, word, length);
    if (id < 0)
        return wrong_call(c, "%s has no flag '%.*s'", c->command->name, (int)length, word);
    const flag_entry *f = &flag_table[id];
    const char *value = word[length] ? word + length + 1 : NULL;
    if (value && !f->value)
        return wrong_call(c, "%s takes no value", f->name);
    *took_next = f->value && !value;
    if (*took_next && next && strncmp(next, "--", 2) != 0)
        value = next;
    if (f->value && (!value || !value[0]))
        return wrong_call(c, "%s needs a value: %s", f->name, f->value);
    return keep_value(c, (flag_id)id, value);
}

/* The library refuses these flags with other data, but without data it never sees them. */
static exit_code check_image_flags(const cli *c)
{
    if (c->values[FLAG_CALIB] || c->values[FLAG_INPUT] || c->values[FLAG_DATA])
        return EXIT_DONE;
    for (int id = 0; id < FLAG_COUNT; id++)
        if (among(IMAGE_FLAGS, id) && c->values[id])
            return wrong_call(c, "%s is for images, but no data is given", flag_table[id].name);
    return EXIT_DONE;
}

exit_code parse_arguments(cli *c, int count, char **arguments, bool *wants_help)
{
    size_t operands = 0;
    bool flags_ended = false, in_list = false;
    for (int i = 0; i < count; i++) {
        const char *word = arguments[i];
        bool took_next = false;
        const bool is_plain = flags_ended || word[0] != '-';
        in_list = is_plain ? in_list : find_flag(c, word, strcspn(word, "=")) == FLAG_STATS;
        if (is_plain && in_list && operands == c->command->most_operands) {
            CLI_TRY(keep_value(c, FLAG_STATS, word));
        } else if (is_plain) {
            if (operands == c->command->most_operands)
                return wrong_call(c, "'%s' is one argument too many", word);
            c->operands[operands++] = word;
        } else if (strcmp(word, "--") == 0) {
            flags_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            *wants_help = true;
            return EXIT_DONE;
        } else {
            CLI_TRY(parse_flag(c, word, i + 1 < count ? arguments[i + 1] : NULL, &took_next));
        }
        i += took_next;
    }
    if (operands < c->command->least_operands)
        return wrong_call(c, "usage: qmill %s %s", c->command->name, c->command->usage);
    for (int id = 0; id < FLAG_COUNT; id++)
        if (among(c->command->required_flags, id) && !c->values[id])
            return wrong_call(c, "%s needs %s %s", c->command->name, flag_table[id].name,
                              flag_table[id].value);
    return check_image_flags(c);
}

int parse_dimensions(const char *text, int64_t *dims, int most)
{
    for (int count = 0; count < most && *text >= '0' && *text <= '9';) {
        char *end;
        errno = 0;
        dims[count++] = strtoll(text, &end, 10);
        if (errno || (*end && *end != 'x'))
            break;
        if (!*end)
            return count;
        text = end + 1;
    }
    return -1;
}

exit_code flag_count(const cli *c, flag_id id, size_t *out)
{
    int64_t number;
    if (!c->values[id])
        return EXIT_DONE;
    if (parse_dimensions(c->values[id], &number, 1) != 1 || number < 1 || number > INT32_MAX)
        return wrong_call(c, "%s takes a whole number from 1 up, not '%s'", flag_table[id].name,
                          c->values[id]);
    *out = (size_t)number;
    return EXIT_DONE;
}

exit_code flag_choice(const cli *c, flag_id id, int *out)
{
    const char *value = c->values[id];
    if (!value)
        return EXIT_DONE;
    const char *choice = flag_table[id].value;
    for (int index = 0; *choice; index++) {
        const size_t length = strcspn(choice, "|");
        if (length == strlen(value) && strncmp(choice, value, length) == 0) {
            *out = index;
            return EXIT_DONE;
        }
        choice += length + (choice[length] == '|');
    }
    return bad_value(c, id, value);
}
