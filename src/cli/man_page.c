#include "cli/man_page.h"

#include <stdio.h>

#include "cli/flags.h"

static const char opening[] =
    ".nh\n.ad l\n"
    ".SH NAME\n"
    "qmill \\- quantize ONNX models to int8, and run them\n"
    ".SH SYNOPSIS\n"
    "\\fBqmill\\fR COMMAND ...\n.br\n"
    "\\fBqmill \\-\\-help\\fR | \\fB\\-\\-version\\fR | \\fB\\-\\-man\\-page\\fR | "
    "\\fB\\-\\-bash\\-completion\\fR\n"
    ".SH DESCRIPTION\n"
    "qmill is a post-training quantization toolkit and integer runtime.\n"
    "An ONNX model and about a hundred samples go in, and a standard int8 ONNX model comes out.\n"
    ".PP\n"
    "DATA is a .npy or .npz file, or a folder of those, of TensorProto files or of images.\n"
    "Results go to standard output; progress and warnings go to standard error.\n"
    "Files are written whole or not at all.\n"
    ".SH COMMANDS\n";

static const char closing[] = ".SH EXIT STATUS\n"
                              ".TP\n0\nsuccess\n"
                              ".TP\n1\nbad input, or a failure\n"
                              ".TP\n2\na wrong call\n"
                              ".TP\n3\nan accuracy budget could not be met\n";

/* Prints text as it stands, and then roff. */
static void put(const char *text, const char *markup)
{
    printf("\\&"); /* or a dot at the start of a line would be a request */
    for (; *text; text++) {
        if (*text == '-')
            printf("\\-");
        else if (*text == '\\')
            printf("\\e");
        else if (*text == '\'')
            printf("\\(aq");
        else if (*text == '|')
            printf("|\\:"); /* a long list of choices may break here */
        else
            putchar(*text);
    }
    printf("%s", markup);
}

static void print_command(const command *which)
{
    printf(".SS qmill %s\n\\fBqmill %s\\fR ", which->name, which->name);
    put(which->usage, "\n.PP\n");
    put(which->summary, ".\n");
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!(which->flags >> id & 1))
            continue;
        printf(".TP\n\\fB");
        put(flag_table[id].name, "\\fR \\fI");
        put(flag_table[id].value ? flag_table[id].value : "", "\\fR\n");
        put(flag_table[id].help, flag_table[id].repeats ? " (may be repeated)\n" : "\n");
    }
    printf(".PP\nExample:\n.IP\nqmill %s ", which->name);
    put(which->example, "\n");
}

void print_man_page(const command *const *commands, size_t count)
{
    printf(".TH QMILL 1 \"\" \"qmill %s\"\n%s", qm_version(), opening);
    for (size_t i = 0; i < count; i++)
        print_command(commands[i]);
    printf("%s", closing);
}
