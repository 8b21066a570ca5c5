#include <errno.h>
#include <signal.h>
#include <string.h>

#include "cli/completion.h"
#include "cli/flags.h"
#include "cli/man_page.h"
#include "cli/output.h"

static const command *const commands[] = {&quantize_command, &calibrate_command, &run_command,
                                          &compare_command,  &bench_command,     &inspect_command,
                                          &targets_command,  &export_command,    &codegen_command};

static void print_overview(FILE *stream)
{
    (void)fputs(
        "qmill quantizes ONNX models to int8, and runs them.\n\nusage: qmill COMMAND ...\n\n",
        stream);
    for (size_t i = 0; i < COUNT(commands); i++)
        (void)fprintf(stream, "  %-11s%s\n", commands[i]->name, commands[i]->summary);
    (void)fputs("\n'qmill COMMAND --help' gives the flags and an example.\n"
                "'qmill --man-page' and 'qmill --bash-completion' print those files.\n",
                stream);
}

static exit_code execute(const command *which, int count, char **arguments)
{
    cli c = {.command = which};
    bool wants_help = false;
    CLI_TRY(parse_arguments(&c, count, arguments, &wants_help));
    if (wants_help) {
        print_help(which);
        return EXIT_DONE;
    }
    const exit_code code = which->run(&c);
    qm_report_free(c.report);
    qm_session_free(c.session);
    qm_data_free(c.data);
    qm_data_free(c.validation);
    qm_target_free(c.target);
    qm_recipe_free(c.recipe);
    for (size_t i = 0; i < COUNT(c.models); i++)
        qm_model_free(c.models[i]);
    return code;
}

static exit_code dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_WRONG_CALL;
    }
    for (size_t i = 0; i < COUNT(commands); i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return execute(commands[i], argc - 2, argv + 2);
    if (strcmp(argv[1], "--version") == 0) {
        printf("qmill %s\n", qm_version());
    } else if (strcmp(argv[1], "--man-page") == 0) {
        print_man_page(commands, COUNT(commands));
    } else if (strcmp(argv[1], "--bash-completion") == 0) {
        print_bash_completion(commands, COUNT(commands));
    } else if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
               strcmp(argv[1], "help") == 0) {
        print_overview(stdout);
    } else {
        complain("there is no command '%s'; see 'qmill --help'", argv[1]);
        return EXIT_WRONG_CALL;
    }
    return EXIT_DONE;
}

int main(int argc, char **argv)
{
    (void)signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files is then an error like others */
    exit_code code = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        complain("cannot write to standard output: %s", strerror(errno));
        code = EXIT_FAILED;
    }
    return (int)code;
}
