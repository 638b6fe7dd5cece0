/* Reading the command line. */
#include "cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct common_settings common_settings;

const option common_options[] = {
    {.help = "Options of every command"},
    {"--threads", "N", "use N threads (default: OMP_NUM_THREADS, or one a core)",
     .integer = &common_settings.threads, .least = 1, .most = 1024},
    {"--max-bytes", "N", "limit the model's size (default: 64 GiB)",
     .integer = &common_settings.max_bytes, .least = 1},
    {"--max-nodes", "N", "limit its nodes (default: 2000000)",
     .integer = &common_settings.max_nodes, .least = 1},
    {"--max-depth", "N", "limit the nesting of its graphs (default: 32)",
     .integer = &common_settings.max_depth, .least = 1, .most = 256},
    {"--max-loop-trips", "N", "limit its loops in one run (default: 10000000)",
     .integer = &common_settings.max_loop_trips, .least = 1},
    {"--help", NULL, "show this text", .flag = &common_settings.help},
    {0},
};

static const option *find_option(const option *table, const char *name)
{
    for (; table->help; table++)
        if (same_text(table->name, name))
            return table;
    return NULL;
}

static bool is_in_range(const option *entry, double value)
{
    return isfinite(value) && value >= entry->least && (entry->most == 0 || value <= entry->most);
}

static bool refuse_value(const option *entry, const char *kind, const char *value)
{
    const char *range = entry->most != 0 ? format(" from %.10g to %.10g", entry->least, entry->most)
                        : isfinite(entry->least) ? format(" of at least %g", entry->least)
                                                 : "";
    return misuse("%s takes %s%s, not \"%s\"", entry->name, kind, range, value);
}

static bool store_integer(const option *entry, const char *value)
{
    char *end;
    errno = 0;
    *entry->integer = strtoll(value, &end, 10);
    return (end != value && !*end && errno == 0 && is_in_range(entry, (double)*entry->integer)) ||
           refuse_value(entry, "a whole number", value);
}

static bool store_number(const option *entry, const char *value)
{
    char *end;
    *entry->number = strtod(value, &end);
    return (end != value && !*end && is_in_range(entry, *entry->number)) ||
           refuse_value(entry, "a number", value);
}

static bool store_numbers(const option *entry, const char *value)
{
    number_list *list = entry->numbers;
    const char *start = value;
    for (list->count = 0; list->count < (int)(sizeof list->items / sizeof *list->items);) {
        char *end;
        double number = strtod(start, &end);
        if (end == start || !is_in_range(entry, number) || (*end && *end != ','))
            break;
        list->items[list->count++] = number;
        if (!*end)
            return true;
        start = end + 1;
    }
    return refuse_value(entry, format("%s, with numbers", entry->hint), value);
}

bool append_text(text_list *list, const char *value)
{
    const char **items = wk_handle_new((list->count + 1) * sizeof *items, NULL);
    if (!items)
        return false;
    for (int i = 0; i < list->count; i++)
        items[i] = list->items[i];
    items[list->count++] = value;
    list->items = items;
    return true;
}

static bool store(const option *entry, const char *value)
{
    if (!value || !*value || strncmp(value, "--", 2) == 0)
        return misuse("%s needs a value: %s", entry->name, entry->hint);
    if (entry->integer)
        return store_integer(entry, value);
    if (entry->number)
        return store_number(entry, value);
    if (entry->numbers)
        return store_numbers(entry, value);
    if (entry->texts)
        return append_text(entry->texts, value);
    if (strchr(entry->hint, '|') && !is_one_of(value, entry->hint))
        return misuse("%s takes %s, not \"%s\"", entry->name, entry->hint, value);
    *entry->text = value;
    return true;
}

bool set_option(const option *table, const char *name, const char *value)
{
    return store(find_option(table, name), value);
}

static bool contains(const text_list *list, const char *text)
{
    for (int i = 0; i < list->count; i++)
        if (same_text(list->items[i], text))
            return true;
    return false;
}

/* Reads "--name", "--name value" or "--name=value", and leaves `cursor` at the last of its words.
 */
static bool parse_option(const command *chosen, char ***cursor, text_list *given)
{
    const char *word = same_text(**cursor, "-h") ? "--help" : **cursor;
    size_t length = strcspn(word, "=");
    const char *name = format("%.*s", (int)length, word);
    const option *entry = find_option(chosen->options, name);
    if (!entry && chosen->lender && is_one_of(name, chosen->borrowed))
        entry = find_option(chosen->lender, name);
    if (!entry && !(entry = find_option(common_options, name)))
        return misuse("there is no option %s", name);
    if (!entry->texts && contains(given, name))
        return misuse("%s is given twice", name);
    if (!append_text(given, name))
        return false;
    if (!entry->flag)
        return store(entry, word[length] ? word + length + 1 : *++*cursor);
    *entry->flag = true;
    return !word[length] || misuse("%s takes no value", name);
}

bool parse_arguments(const command *chosen, char **arguments, const char **operands)
{
    text_list given = {0};
    int count = 0;
    for (bool only_operands = false; *arguments && !common_settings.help; arguments++) {
        if (only_operands || **arguments != '-') {
            if (count == chosen->operand_count)
                return misuse("\"%s\" is one argument too many", *arguments);
            operands[count++] = *arguments;
        } else if (same_text(*arguments, "--")) {
            only_operands = true;
        } else if (!parse_option(chosen, &arguments, &given)) {
            return false;
        }
    }
    if (common_settings.help)
        return true;
    const char *missing = count == 0 && chosen->operand_count > 0 ? "the model" : "";
    if (chosen->operand_count == 2 && count < 2)
        missing = listed(missing, "the file to write");
    for (const option *entry = chosen->options; entry->help; entry++)
        if (entry->required && !contains(&given, entry->name))
            missing = listed(missing, entry->name);
    return !*missing || misuse("missing: %s", missing);
}

const char *option_value_text(const option *entry)
{
    if (entry->flag)
        return *entry->flag ? "on" : "off";
    if (entry->integer)
        return format("%" PRId64, *entry->integer);
    if (entry->number)
        return format("%.15g", *entry->number);
    const char *text = entry->text ? *entry->text : NULL;
    for (int i = 0; entry->numbers && i < entry->numbers->count; i++)
        text = listed(text, format("%.15g", entry->numbers->items[i]));
    for (int i = 0; entry->texts && i < entry->texts->count; i++)
        text = listed(text, entry->texts->items[i]);
    return text ? text : "unset";
}
