/* The library's messages name the options and functions that a C program has. */
#include "cli/words.h"

#include <string.h>

typedef struct cure {
    const char *for_programs, *for_users;
} cure;

static const cure cures[] = {
    {"see max_bytes", "see --max-bytes"},
    {"set max_data_size, or a loop's max_trips", "set --max-data-size"},
    {"raise max_data_size", "raise --max-data-size"},
    {"see max_depth", "see --max-depth"},
    {"see max_nodes", "see --max-nodes"},
    {"see max_loop_trips", "see --max-loop-trips"},
    {"or max_depth is above", "or --max-depth is above"},
    {"or max_nodes above", "or --max-nodes above"},
    {"the import's `inputs` option can free it", "`wick convert --shape` can free it"},
    {"; use a rank of at most", "; --freeze that layer, or give --lora at most"},
    {"so give it real ones", "so give it real ones with --inputs"},
    {"; convert with wk_to, or save as safetensors", "; use a safetensors file"},
    {"; read it with wk_load_safetensors", ""},
    {"convert the model to float32 with wk_module_to", "add --float32"},
    {"; allow the fallback", "; drop --no-fallback"},
    {"; release them, call wk_device_close, open it again and resume from a checkpoint",
     "; run again, and to lose less, train with --checkpoint and --resume"},
    {"use a smaller batch, or release tensors", "use a smaller batch"},
    {"set `encoding`", "set --encoding"},
    {"set `delimiter`", "set --delimiter"},
    {"set `resize`", "set --resize"},
    {"set `decimal`", "set --decimal"},
    {"set `header` or `skip_lines`", "set --header or --skip-lines"},
    {"set `skip_footer`", "set --skip-footer"},
    {"`delimiter`, `skip_lines` and `skip_footer`", "--delimiter, --skip-lines and --skip-footer"},
    {"`allow_missing` reads that as NaN", "fill it in, or remove the row"},
};

#define FIX_AXES "; fix the axes with `wick convert --shape`"

/* A trace's cures are for the author of the model. These replace the rest of the message. */
static const cure last_cures[] = {
    {"; use ops such as", ""},
    {"right for the example alone;", "right for the example alone" FIX_AXES},
    {"which a graph cannot follow", "which a graph cannot follow"},
    {"can be checked;", "can be checked" FIX_AXES},
    {"; make it with ops", FIX_AXES},
    {"; branch on wk_size_of", FIX_AXES},
    {"; use wk_size_of", FIX_AXES},
    {"; compute them with ops", FIX_AXES},
    {"; compute that with ops", FIX_AXES},
    {"; give an example and ranges", "; give --inputs whose sizes suit it too"},
    {", as wk_to and wk_reshape", ""},
    {", as from wk_", ""},
    {", as from WK_", ""},
    {", which wk_to gives", ""},
    {"; only the state of wk_while", ""},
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
    for (size_t i = 0; i < sizeof last_cures / sizeof *last_cures; i++) {
        const char *found = strstr(message, last_cures[i].for_programs);
        if (found)
            message = replaced(message, found, strlen(found), last_cures[i].for_users);
    }
    return without_function_name(message);
}
