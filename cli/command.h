/* A command is a table of options, from which both the parser and the help text work. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "cli/words.h"

#include <stdio.h>

/* The values of an option that may be repeated. */
typedef struct text_list {
    const char **items;
    int count;
} text_list;

typedef struct number_list {
    double items[3];
    int count;
} number_list;

/* One of the six pointers is set, and says where the value goes. A table ends with {0}. */
typedef struct option {
    const char *name; /* NULL for a heading in the help text */
    const char *hint; /* of the value, as "FILE". With bars, it lists all that are allowed */
    const char *help;
    bool *flag;
    int64_t *integer;
    double *number;
    number_list *numbers;
    const char **text;
    text_list *texts;
    double least, most; /* of numbers. A `most` of 0 is no limit */
    bool required;
    bool shapes_training; /* so that a resumed run must have the same value */
} option;

typedef struct command {
    const char *name;
    const char *summary;
    const char *usage;
    int operand_count;
    const char *description;
    const option *options;
    const option *lender; /* NULL, or another command's, of which it also takes... */
    const char *borrowed; /* ...these, which have bars between them */
    const char *examples;
    void (*run)(const char *const *operands); /* to fail, it records an error */
} command;

enum {
    MAX_OPERANDS = 2
};

extern const command inspect_command, run_command, convert_command, train_command, bench_command,
    quantize_command, devices_command;

/* The options that every command takes, and their values. */
extern const option common_options[];
extern struct common_settings {
    int64_t threads, max_depth, max_nodes, max_bytes, max_loop_trips; /* 0: the default */
    bool help;
} common_settings;

/* Stores the options' values and the operands. It stops at --help. */
bool parse_arguments(const command *chosen, char **arguments, const char **operands);

/* Stores a value for an option that the table has, as if it had been given. */
bool set_option(const option *table, const char *name, const char *value);

bool append_text(text_list *list, const char *value);

/* The value that an option has, as a user would write it. */
const char *option_value_text(const option *entry);

void print_command_help(const command *chosen);

#endif
