/* The library's messages name the options and functions that a C program has. */
#include "cli/words.h"

#include <string.h>

#define FIX_AXES "fix the axes with `wick convert --shape`"

static const struct {
    const char *for_programs, *for_users;
} cures[] = {
    {"see max_bytes", "see --max-bytes"},
    {"see max_depth", "see --max-depth"},
    {"see max_nodes", "see --max-nodes"},
    {"see max_loop_trips", "see --max-loop-trips"},
    {"or max_depth is above", "or --max-depth is above"},
    {"or max_nodes above", "or --max-nodes above"},
    {"the import's `inputs` option can free it", "`wick convert --shape` can free it"},
    {"so give it real ones", "so give it real ones with --inputs"},
    {"; use ops such as wk_where, or set allow_host_reads", ""},
    {"; use wk_shape_tensor, or set allow_host_reads", ""},
    {"make it with ops, such as wk_arange", FIX_AXES},
    {"compute it with ops from wk_shape_tensor", FIX_AXES},
    {"give more_examples in which they differ, or set allow_host_reads if they never do", FIX_AXES},
    {"fix it, declare a multiple as in \"height%16\", or give more_examples", FIX_AXES},
    {"give more_examples that lead to other shapes", "keep the model's own opset"},
    {"; convert with wk_to, or save as safetensors", "; use a safetensors file"},
    {"; read it with wk_load_safetensors", ""},
    {"set the option `header`", "give the columns names that are not numbers"},
    {"set `skip_footer`", "remove it"},
    {"or see `skip_lines` and `skip_footer`", "and remove lines that are no rows"},
    {"set `decimal`", "write the numbers with a decimal point and no other mark"},
    {"`allow_missing` reads that as NaN", "fill it in, or remove the row"},
    {"set `header` or `skip_lines`", "remove it"},
};

/* If memory runs out, the message stays as it is. */
static const char *replaced(const char *message, const char *start, size_t length, const char *text)
{
    const char *changed = format("%.*s%s%s", (int)(start - message), message, text, start + length);
    return *changed ? changed : message;
}

static const char *without_function_name(const char *message)
{
    const char *name = strstr(message, "wk_");
    size_t length = name ? strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") : 0;
    return name && (name == message || name[-1] == ' ') && strncmp(name + length, ": ", 2) == 0
               ? replaced(message, name, length + 2, "")
               : message;
}

const char *with_own_cures(const char *message)
{
    for (size_t i = 0; i < sizeof cures / sizeof *cures; i++) {
        const char *found = strstr(message, cures[i].for_programs);
        if (found)
            message = replaced(message, found, strlen(cures[i].for_programs), cures[i].for_users);
    }
    return without_function_name(message);
}
