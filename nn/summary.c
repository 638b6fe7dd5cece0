/* The table that describes a model. */
#include <stdio.h>
#include <string.h>
#include <wick/autograd.h>

#include "libtensor/base/text.h"
#include "libtensor/tensor/dims.h"
#include "nn/module.h"

enum {
    OUTPUT_TEXT_SIZE = 96,
    WIDEST_COLUMN = 60
};

typedef struct summary_row {
    int64_t hook;
    bool was_training, mode_was_unset;
    char output[OUTPUT_TEXT_SIZE]; /* the shapes of the module's first call */
} summary_row;

static wk_tensors note_output(wk_module *module, wk_tensors inputs, wk_tensors outputs, void *user)
{
    (void)module;
    (void)inputs;
    char *text = ((summary_row *)user)->output;
    for (int64_t i = *text ? outputs.count : 0; i < outputs.count; i++) {
        size_t used = strlen(text);
        snprintf(text + used, OUTPUT_TEXT_SIZE - used, "%s%s", i > 0 ? " " : "",
                 outputs.items[i] ? SHAPE_TEXT(outputs.items[i]) : "-");
    }
    return outputs;
}

static void find_outputs(wk_named_modules all, wk_tensors inputs, summary_row *rows)
{
    for (int64_t i = 0; i < all.count; i++) {
        wk_module *module = all.items[i].module;
        rows[i].hook = wk_register_forward_hook(module, note_output, &rows[i], NULL);
        rows[i].was_training = module->training;
        rows[i].mode_was_unset = module->mode_unset;
        wk_set_training(module, false);
    }
    wk_forward_multi(all.items[0].module, inputs);
    for (int64_t i = 0; i < all.count; i++) {
        hooks_remove(&all.items[i].module->hooks, rows[i].hook);
        all.items[i].module->training = rows[i].was_training;
        all.items[i].module->mode_unset = rows[i].mode_was_unset;
    }
}

static const char *name_in_table(wk_named_module entry)
{
    return *entry.name ? entry.name : "(model)";
}

static int widened(int width, const char *text)
{
    return (int)max_int64(width, min_int64((int64_t)strlen(text), WIDEST_COLUMN));
}

static void append_parameters(text_builder *text, const wk_module *module)
{
    int64_t count = 0;
    for (size_t i = 0; i < module->members[MEMBER_PARAMETER].count; i++)
        count += ((wk_tensor *)module->members[MEMBER_PARAMETER].items[i]->value)->numel;
    text_append(text, "%10" PRId64, count);
    for (size_t i = 0; i < module->members[MEMBER_PARAMETER].count; i++) {
        const member *held = module->members[MEMBER_PARAMETER].items[i];
        text_append_masked(text, "%s%s %s%s", i > 0 ? ", " : "  ", held->name,
                           SHAPE_TEXT(held->value), wk_requires_grad(held->value) ? "" : " frozen");
    }
    text_append(text, "\n");
}

static void append_totals(text_builder *text, wk_module *module)
{
    wk_tensors parameters = wk_parameters(module);
    int64_t total = 0, trained = 0;
    for (int64_t i = 0; i < parameters.count; i++) {
        total += parameters.items[i]->numel;
        trained += wk_requires_grad(parameters.items[i]) ? parameters.items[i]->numel : 0;
    }
    text_append(text, "%" PRId64 " parameters, of which %" PRId64 " are trained\n", total, trained);
}

static void append_table(text_builder *text, wk_named_modules all, const summary_row *rows,
                         bool with_outputs)
{
    const char *titles[] = {"module", "type", with_outputs ? "output" : ""};
    int widths[] = {widened(0, titles[0]), widened(0, titles[1]), widened(0, titles[2])};
    for (int64_t i = 0; i < all.count; i++) {
        widths[0] = widened(widths[0], name_in_table(all.items[i]));
        widths[1] = widened(widths[1], all.items[i].module->type_name);
        widths[2] = widened(widths[2], rows[i].output);
    }
    text_append(text, "%-*s  %-*s  %-*s  parameters\n", widths[0], titles[0], widths[1], titles[1],
                widths[2], titles[2]);
    for (int64_t i = 0; i < all.count; i++) {
        text_append_masked(text, "%-*s  %-*s  %-*s  ", widths[0], name_in_table(all.items[i]),
                           widths[1], all.items[i].module->type_name, widths[2], rows[i].output);
        append_parameters(text, all.items[i].module);
    }
}

const char *wk_module_summary(wk_module *module, wk_tensors inputs)
{
    API_CALL;
    wk_scope *scope = READY(module) ? wk_scope_open() : NULL;
    if (!scope)
        return NULL;
    wk_set_grad_enabled(false);
    wk_named_modules all = wk_all_named_modules(module);
    summary_row *rows = all.items ? scope_allocate((size_t)all.count, sizeof *rows) : NULL;
    text_builder text = {0};
    if (rows) {
        if (inputs.count != 0)
            find_outputs(all, inputs, rows);
        append_table(&text, all, rows, inputs.count != 0);
        append_totals(&text, module);
    }
    wk_scope_close(scope);
    const char *table = text_finish(&text);
    return failed() ? NULL : table;
}

wk_status wk_print_summary(wk_module *module, wk_tensors inputs)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    const char *table = wk_module_summary(module, inputs);
    if (table && fputs(table, stdout) == EOF)
        record_error(WK_ERROR_IO, "stdout cannot be written");
    wk_scope_close(scope);
    return wk_error();
}
