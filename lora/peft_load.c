/* Reading PEFT's adapters. The tensors say which layers have one, and of what rank. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/reduce.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/ops/random.h"
#include "libtensor/os/file_read.h"
#include "libtensor/tensor/dims.h"
#include "lora/peft.h"
#include "nn/names.h"
#include "nn/state_match.h"
#include <wick/device.h>

enum {
    LARGEST_CONFIG = 1 << 24
};

/* The settings ------------------------------------------------------------------------------- */

static bool has_word(const char *words, const char *word)
{
    const char *found = *word ? strstr(words, word) : NULL;
    for (; found; found = strstr(found + 1, word)) {
        if (found > words && found[-1] == ' ' && found[strlen(word)] == ' ')
            return true;
    }
    return false;
}

static bool is_true(const json *value)
{
    return value && value->kind == JSON_BOOLEAN && *value->text == 't';
}

/* Each variant of LoRA is switched on by a flag, a list or an object. Some ways to initialise also
 * change the base's weights. */
static bool is_plain_setting(const json *value)
{
    static const char harmless[] =
        " target_modules exclude_modules modules_to_save layers_to_transform layers_pattern "
        "rank_pattern alpha_pattern use_rslora fan_in_fan_out inference_mode auto_mapping "
        "init_lora_weights eva_config runtime_config ensure_weight_tying ";
    const char *text = value->kind == JSON_STRING ? value->text : NULL;
    if (strcmp(value->key, "peft_type") == 0)
        return text && strcmp(text, "LORA") == 0;
    if (text && strcmp(value->key, "init_lora_weights") == 0)
        return has_word(" gaussian eva orthogonal ", text);
    return has_word(harmless, value->key) || !(is_true(value) || value->count > 0);
}

static const json *read_config(const char *path)
{
    const file_reader *file = path ? file_open(path) : NULL;
    const json *config =
        file ? json_read(file, 0, (int)min_int64(file->size, LARGEST_CONFIG)) : NULL;
    if (config && !json_member(config, "peft_type"))
        return fail_null(WK_ERROR_FORMAT, "\"%s\" has no \"peft_type\"", path);
    for (const json *value = config ? config->first : NULL; value; value = value->next) {
        if (!is_plain_setting(value))
            return fail_null(WK_ERROR_UNSUPPORTED,
                             "by its \"%s\", \"%s\" is no plain LoRA; merge it in PEFT, and export "
                             "that model",
                             value->key, path);
    }
    return config;
}

static double number_or(const json *value, double fallback)
{
    double number = value ? json_number(value) : fallback;
    if (value && !isfinite(number))
        record_error(WK_ERROR_FORMAT, "\"%s\" in " PEFT_CONFIG " is no finite number", value->key);
    return number;
}

/* A pattern is a regular expression for the end of a name. Only those that spell one out are known.
 */
static bool matches_pattern(const char *name, const char *pattern)
{
    bool is_whole = *pattern == '^';
    char *plain = scope_format("%s", pattern + is_whole), *end = plain;
    for (const char *c = plain; plain && *c; c++) {
        if (*c == '\\' && ispunct((unsigned char)c[1]))
            c++;
        else if (strchr("^$*+?{}[]\\|()", *c))
            return fail(
                WK_ERROR_UNSUPPORTED,
                "alpha_pattern has the regular expression \"%s\"; list the layers' names instead",
                pattern);
        *end++ = *c;
    }
    if (plain)
        *end = '\0';
    return plain && (is_whole ? strcmp(name, plain) == 0 : ends_with_path(name, plain));
}

static double alpha_of(const json *config, const char *name, int64_t rank)
{
    enum {
        PEFT_ALPHA = 8
    };
    const json *patterns = json_member(config, "alpha_pattern");
    const json *own = patterns && patterns->kind == JSON_OBJECT ? patterns->first : NULL;
    wk_scope *scope = wk_scope_open();
    while (own && !failed() && !matches_pattern(name, own->key))
        own = own->next;
    wk_scope_close(scope);
    double alpha = number_or(own ? own : json_member(config, "lora_alpha"), PEFT_ALPHA);
    return is_true(json_member(config, "use_rslora")) ? alpha * sqrt((double)rank) : alpha;
}

/* Whether a PEFT before PEFT_VERSION wrote the file. The fix came in 0.21.1.dev0. */
static bool doubles_out_proj(const json *config)
{
    const json *version = json_member(config, "peft_version");
    if (!version || version->kind != JSON_STRING)
        return true;
    char *rest;
    long minor = strncmp(version->text, "0.", 2) == 0 ? strtol(version->text + 2, &rest, 10) : 22;
    return minor < 21 || (minor == 21 && (strncmp(rest, ".0", 2) == 0 || !strstr(rest, "dev")));
}

/* The tensors -------------------------------------------------------------------------------- */

/* What a tensor of the file is called in the model. */
static const char *name_in_model(const char *prefix, const char *key)
{
    key += strncmp(key, PEFT_ROOT, strlen(PEFT_ROOT)) == 0 ? strlen(PEFT_ROOT) : 0;
    for (const char *wrapped; key && (wrapped = strstr(key, "." PEFT_WRAPPED));)
        key = scope_format("%.*s%s", (int)(wrapped - key), key, wrapped + strlen(PEFT_WRAPPED));
    return join_paths(prefix, key);
}

static size_t prefix_length(const char *prefix, const char *name)
{
    return prefix && *prefix ? min_int64(strlen(prefix) + 1, strlen(name)) : 0;
}

static bool starts_with(const char *name, const char *start, char next)
{
    return strncmp(name, start, strlen(start)) == 0 && name[strlen(start)] == next;
}

static void refuse_layer(const layer_list *layers, const char *prefix, const char *name)
{
    const char *bare = name + prefix_length(prefix, name), *more = NULL;
    for (int64_t i = 0; !more && i < layers->count; i++) {
        const char *own = layers->items[i].name;
        if (starts_with(own, name, '.') && !strchr(own + strlen(name) + 1, '.') &&
            (strstr(own + strlen(name), "MatMul") || strstr(own + strlen(name), "Gemm")))
            more = scope_format(", which was split into products such as \"%s\"; load and merge "
                                "the adapter before quantizing or exporting, or add adapters "
                                "afterwards",
                                own);
    }
    for (int64_t i = 0; !more && i < layers->count; i++) {
        const char *own = layers->items[i].name;
        if (ends_with_path(own, bare))
            more = scope_format(", but has \"%s\"; give \"%.*s\" as the `prefix`", own,
                                (int)max_int64(strlen(own) - strlen(bare), 1) - 1, own);
    }
    if (!failed())
        record_error(WK_ERROR_ARGUMENT, "the model has no linear layer \"%s\"%s", name,
                     more ? more : "; wk_lora_layers lists those that it has");
}

/* If the tensor is an adapter's A, this gives the layer its rank and alpha. */
static void plan_adapter(const layer_list *layers, const json *config, const char *prefix,
                         wk_named_tensor given)
{
    static const char ending[] = "lora_A.weight";
    if (!ends_with_path(given.name, ending))
        return;
    size_t length = strlen(given.name) - strlen(ending);
    length -= length > 0;
    found_layer *layer = names_find_start(&layers->by_name, given.name, length);
    if (!layer) {
        const char *name = scope_format("%.*s", (int)length, given.name);
        if (name)
            refuse_layer(layers, prefix, name);
        return;
    }
    const wk_tensor *down = given.tensor;
    if (down->rank != 2 || down->numel == 0 || down->sizes[1] != in_width(&layer->facts.block)) {
        record_error(WK_ERROR_SHAPE, "\"%s\" is %s, but the layer has %" PRId64 " inputs",
                     given.name, SHAPE_TEXT(down), in_width(&layer->facts.block));
        return;
    }
    const char *name = layer->attention ? layer->attention->name : layer->name;
    layer->rank = down->sizes[0];
    layer->alpha = alpha_of(config, name + prefix_length(prefix, name), layer->rank);
}

static bool are_equal(wk_tensor *a, wk_tensor *b)
{
    return !failed() && same_shape(a, b) &&
           wk_item(wk_any(wk_ne(a, wk_to_device(b, a->device)), WK_NO_DIMS, false)) == 0;
}

/* The layer whose weight has that name in PyTorch, or NULL. */
static const found_layer *layer_of_weight(const layer_list *layers, const char *name)
{
    const char *dot = strrchr(name, '.');
    return dot && strcmp(dot, ".weight") == 0
               ? names_find_start(&layers->by_name, name, (size_t)(dot - name))
               : NULL;
}

static wk_tensor *tensor_named(wk_named_tensors state, const char *name)
{
    for (int64_t i = 0; i < state.count; i++) {
        if (strcmp(state.items[i].name, name) == 0)
            return state.items[i].tensor;
    }
    return NULL;
}

/* PEFT saves the weight of a head that it adapts, which an import may hold under another name. And
 * an import does not count batches. */
static bool is_needless(const layer_list *layers, wk_named_tensors state, wk_named_tensor given)
{
    const found_layer *layer = layer_of_weight(layers, given.name);
    if (layer && layer->facts.weight)
        return are_equal(weight_as_in_pytorch(layer), given.tensor);
    return ends_with_path(given.name, "num_batches_tracked") && !tensor_named(state, given.name);
}

/* Fails if it can tell why the model lacks a tensor. */
static void explain_absence(const layer_list *layers, wk_named_tensors state, const char *name)
{
    const found_layer *layer = layer_of_weight(layers, name);
    bool is_quantized = layer && !layer->facts.weight;
    for (int64_t i = 0; i < state.count; i++)
        is_quantized |= starts_with(state.items[i].name, name, '_') &&
                        strstr(state.items[i].name + strlen(name), "_quantized");
    if (is_quantized)
        record_error(WK_ERROR_UNSUPPORTED,
                     "the file has values for all of \"%s\", which is quantized in the model; "
                     "quantize it again, with that layer in `skip`",
                     name);
    else if (strstr(name, ".running_"))
        record_error(WK_ERROR_ARGUMENT,
                     "the model lacks the statistic \"%s\"; if quantizing or an export folded its "
                     "batch norm, load and merge the adapter before that",
                     name);
}

/* Where to put a tensor that was trained in full, or NULL. `holder` gets the model's tensor that
 * this is a view of. */
static wk_tensor *place_for(const layer_list *layers, wk_named_tensors state, const char *name,
                            wk_tensor **holder)
{
    const found_layer *layer = layer_of_weight(layers, name);
    if ((*holder = tensor_named(state, name)))
        return *holder;
    if (layer && layer->facts.weight) {
        *holder = layer->facts.weight->value;
        return weight_as_in_pytorch(layer);
    }
    explain_absence(layers, state, name);
    return NULL;
}

/* PEFT trains a copy of a weight, so a tied one would change more here than it did there. */
static void check_untied(wk_module *model, const layer_list *layers, wk_named_tensors state,
                         wk_named_tensor own)
{
    if (is_shared(layers, state, own.tensor) &&
        !is_among_tensors(own.tensor, running_statistics_of(model)) && !failed())
        record_error(WK_ERROR_UNSUPPORTED,
                     "the file has new values for \"%s\", which the model shares between layers; "
                     "merge it in PEFT, and export that model",
                     own.name);
}

static void take_out(wk_tensors *list, const wk_tensor *x)
{
    for (int64_t i = 0; i < list->count; i++) {
        if (list->items[i] == x)
            ((wk_tensor **)list->items)[i] = list->items[--list->count];
    }
}

/* Whatever has no place in the model is left for state_load to report. */
static void load_tensors(wk_module *model, const layer_list *layers, wk_named_tensor *given,
                         int64_t count)
{
    wk_tensors to_freeze = base_parameters(model, layers);
    wk_named_tensors state = wk_state_dict(model);
    wk_named_tensor *own = scope_allocate((size_t)(2 * layers->count + count), sizeof *own);
    int64_t own_count = 0, kept = 0;
    for (int64_t i = 0; i < layers->count && !failed(); i++) {
        if (layers->items[i].rank > 0) {
            name_adapter(&layers->items[i], &own[own_count]);
            own_count += 2;
        }
    }
    for (int64_t i = 0; i < count && !failed(); i++) {
        const char *name = given[i].name;
        if (is_needless(layers, state, given[i]))
            continue;
        wk_tensor *holder = NULL;
        wk_tensor *x = strstr(name, "lora_") ? NULL : place_for(layers, state, name, &holder);
        if (x)
            own[own_count++] = (wk_named_tensor){name, x};
        if (x && !are_equal(x, given[i].tensor)) {
            check_untied(model, layers, state, (wk_named_tensor){name, holder});
            take_out(&to_freeze, holder); /* so that it is saved again */
        }
        given[kept++] = given[i];
    }
    state_load((wk_named_tensors){own, own_count}, (wk_named_tensors){given, kept}, true);
    if (!failed())
        stop_training(to_freeze);
}

static void load(wk_module *model, layer_list *layers, const char *folder, const char *prefix)
{
    const json *config = read_config(scope_format("%s/" PEFT_CONFIG, folder));
    if (!config)
        return;
    double dropout = number_or(json_member(config, "lora_dropout"), 0);
    wk_named_tensors saved = wk_load_safetensors(scope_format("%s/" PEFT_WEIGHTS, folder), NULL);
    wk_named_tensor *given = scope_allocate((size_t)saved.count, sizeof *given);
    for (int64_t i = 0; i < saved.count && !failed(); i++) {
        given[i] =
            (wk_named_tensor){name_in_model(prefix, saved.items[i].name), saved.items[i].tensor};
        if (strstr(saved.items[i].name, PEFT_WRAPPED "out_proj.lora_B") && doubles_out_proj(config))
            given[i].tensor = wk_add(given[i].tensor, given[i].tensor);
        if (!failed())
            plan_adapter(layers, config, prefix, given[i]);
    }
    if (!failed() && saved.count == 0)
        record_error(WK_ERROR_FORMAT, "\"%s/" PEFT_WEIGHTS "\" holds no adapter", folder);
    if (!failed() && check_probability(dropout) && attach_adapters(model, layers, dropout))
        load_tensors(model, layers, given, saved.count);
}

wk_status wk_lora_load(wk_module *module, const char *folder, const wk_lora_file_opts *opts)
{
    API_CALL;
    wk_lora_file_opts o = READ_OPTS(wk_lora_file_opts, opts);
    wk_scope *scope = wk_scope_open();
    layer_list *layers = READY(module, folder) ? list_linear_layers(module) : NULL;
    if (layers)
        load(module, layers, folder, o.prefix);
    if (failed())
        undo_additions(layers);
    wk_scope_close(scope);
    return wk_error();
}
