#include "cli/completion.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "cli/flags.h"

static const char opening[] =
    "# Made by 'qmill --bash-completion'. Where it offers nothing, bash completes file names.\n"
    "_qmill() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD-1]} offers=\n"
    "    # Bash makes three words of --flag=value.\n"
    "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD-2]}\n"
    "    [[ $word == = ]] && word=\n";

static const char closing[] = "    mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$word\")\n"
                              "}\n"
                              "complete -o default -F _qmill qmill\n";

/* Choices are in lower case. Capitals, as in N|HxW, stand for something else. */
static bool lists_choices(const char *value)
{
    for (const char *c = value; *c; c++)
        if (isupper((unsigned char)*c))
            return false;
    return strchr(value, '|') != NULL;
}

static void print_values(void)
{
    for (int id = 0; id < FLAG_COUNT; id++) {
        if (!flag_table[id].value || !lists_choices(flag_table[id].value))
            continue;
        printf("    %s) offers='", flag_table[id].name);
        for (const char *c = flag_table[id].value; *c; c++)
            putchar(*c == '|' ? ' ' : *c);
        printf("' ;;\n");
    }
    printf("    %s | %s) offers='", flag_table[FLAG_TARGET].name, targets_command.name);
    for (size_t i = 0; qm_target_builtin(i); i++)
        printf("%s ", qm_target_builtin(i));
    printf("' ;;\n");
}

static void print_flags(const command *which)
{
    printf("    %s) offers='", which->name);
    for (int id = 0; id < FLAG_COUNT; id++)
        if (which->flags >> id & 1)
            printf("%s ", flag_table[id].name);
    printf("--help' ;;\n");
}

void print_bash_completion(const command *const *commands, size_t count)
{
    printf("%s    case $before in\n", opening);
    print_values();
    printf("    esac\n    [[ $word == -* ]] && case ${COMP_WORDS[1]} in\n");
    for (size_t i = 0; i < count; i++)
        print_flags(commands[i]);
    printf("    esac\n    ((COMP_CWORD == 1)) && offers='");
    for (size_t i = 0; i < count; i++)
        printf("%s ", commands[i]->name);
    printf("--help --version'\n%s", closing);
}
