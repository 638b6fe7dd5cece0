/* A command's help text. */
#include "cli/command.h"

#include <string.h>

/* All of a table's, or `only` those of a list with bars. */
static void print_options(const option *entry, const char *only)
{
    enum {
        NAME_WIDTH = 22
    };
    for (; entry->help; entry++) {
        if (only && !(entry->name && is_one_of(entry->name, only)))
            continue;
        if (!entry->name) {
            printf("\n%s:\n", entry->help);
            continue;
        }
        const char *name = entry->hint ? format("%s %s", entry->name, entry->hint) : entry->name;
        if (strlen(name) > NAME_WIDTH) {
            printf("  %s\n", name);
            name = "";
        }
        printf("  %-*s %s\n", NAME_WIDTH, name, entry->help);
    }
}

void print_command_help(const command *chosen)
{
    printf("Usage: wick %s %s\n\n%s", chosen->name, chosen->usage, chosen->description);
    print_options(chosen->options, NULL);
    if (chosen->lender) {
        printf("\nReading the data:\n");
        print_options(chosen->lender, chosen->borrowed);
    }
    print_options(common_options, NULL);
    printf("\nExamples:\n%s", chosen->examples);
}
