/* Parsing a command's arguments, and the values of its flags. */
#ifndef QM_CLI_FLAGS_H
#define QM_CLI_FLAGS_H

#include "cli/cli.h"

typedef struct {
    const char *name;
    const char *value; /* NULL for a switch; choices stand between bars, in their enum's order */
    const char *help;
    bool repeats;
} flag_entry;

extern const flag_entry flag_table[FLAG_COUNT];

/* Sets *wants_help and stops if --help is among the arguments. */
exit_code parse_arguments(cli *c, int count, char **arguments, bool *wants_help);
void print_help(const command *which);

/* Says what is wrong with the call, and where to read more. */
__attribute__((format(printf, 2, 3))) exit_code wrong_call(const cli *c, const char *format, ...);
exit_code bad_value(const cli *c, flag_id id, const char *value);

/* For an absent flag, these leave *out as it is. */
exit_code flag_count(const cli *c, flag_id id, size_t *out);
/* The position of the value among the choices that --help shows for the flag. */
exit_code flag_choice(const cli *c, flag_id id, int *out);

/* Reads whole numbers with an x between them. Returns how many, or -1 if it is no such list. */
int parse_dimensions(const char *text, int64_t *dims, int most);

#endif
