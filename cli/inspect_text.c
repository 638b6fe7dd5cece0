/* A model's description for people. */
#include "cli/inspect.h"

#include <inttypes.h>
#include <string.h>

static void print_value(const wk_onnx_value_info *value, int width)
{
    wk_scope *scope = wk_scope_open();
    printf("  %-*s  %s\n", width, printable(value->name), printable(value_type_text(value)));
    wk_scope_close(scope);
}

/* The width of a column of names, which a few very long ones may overrun. */
static int name_width(wk_onnx_value_infos values, bool only_parameters)
{
    size_t width = 0;
    for (int64_t i = 0; i < values.count; i++) {
        size_t length = strlen(values.items[i].name);
        if (length > width && length <= 60 && (!only_parameters || values.items[i].is_parameter))
            width = length;
    }
    return (int)width;
}

static void print_values(wk_onnx_value_infos values, bool only_parameters)
{
    int width = name_width(values, only_parameters);
    for (int64_t i = 0; i < values.count; i++)
        if (!only_parameters || values.items[i].is_parameter)
            print_value(&values.items[i], width);
}

static void print_held(const description *model)
{
    wk_onnx_held_tensors held = model->info->held;
    if (held.count)
        printf("held: %" PRId64 " tensors\n", held.count);
    int64_t shown = model->lists_parameters || held.count <= FEW_HELD ? held.count : FEW_HELD;
    for (int64_t i = 0; i < shown; i++)
        printf("  %s\n", printable(held_text(model->info, held.items[i])));
    if (shown < held.count)
        puts("  ... (--parameters lists them all)");
}

static void print_metadata(wk_metadata metadata)
{
    enum {
        MOST_SHOWN = 200
    };
    if (metadata.count)
        puts("metadata:");
    for (int64_t i = 0; i < metadata.count; i++) {
        const char *value = metadata.items[i].value;
        if (strlen(value) > MOST_SHOWN)
            value = format("%.*s... (--json shows it all)", MOST_SHOWN, value);
        printf("  %s: %s\n", printable(metadata.items[i].key), printable(value));
    }
}

void describe_as_text(const description *model)
{
    const wk_onnx_info *info = model->info;
    printf("opset: %d\nIR version: %" PRId64 "\n", info->opset, info->ir_version);
    if (*info->producer)
        printf("producer: %s %s\n", printable(info->producer), printable(info->producer_version));
    puts("inputs:");
    print_values(info->inputs, false);
    puts("outputs:");
    print_values(info->outputs, false);

    printf("nodes: %" PRId64 "\n", info->nodes.count);
    for (int64_t i = 0; i < model->operator_count; i++)
        printf("  %-24s %5" PRId64 "\n", printable(model->operators[i].name),
               model->operators[i].count);
    printf("parameters: %" PRId64 " in %" PRId64 " tensors\n", model->parameter_elements,
           model->parameter_tensors);
    if (model->lists_parameters)
        print_values(info->constants, true);
    print_held(model);
    if (model->lists_values) {
        puts("values:");
        print_values(model->values, false);
    }
    print_metadata(info->metadata);

    puts(info->unsupported.count ? "unsupported:" : "unsupported: none");
    for (int64_t i = 0; i < info->unsupported.count; i++)
        printf("  %s\n", printable(info->unsupported.items[i]));
}
