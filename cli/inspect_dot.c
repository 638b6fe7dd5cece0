/* A model's graph for Graphviz. Vertices are numbered, so names appear only inside labels. */
#include "cli/inspect.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    NO_VERTEX = -1,
    LONGEST_LABEL = 200
};

/* Where a value comes from, and its type if that is known. */
typedef struct source {
    const char *name;
    int64_t vertex;
    const wk_onnx_value_info *value;
} source;

typedef struct source_index {
    source *items;
    int64_t count;
} source_index;

static int compare_sources(const void *a, const void *b)
{
    return strcmp(((const source *)a)->name, ((const source *)b)->name);
}

static source *find_source(source_index index, const char *name)
{
    if (!*name)
        return NULL;
    return bsearch(&(source){.name = name}, index.items, index.count, sizeof(source),
                   compare_sources);
}

/* The vertices are the nodes, then the inputs, then the outputs. */
static source_index index_sources(const description *model)
{
    const wk_onnx_info *info = model->info;
    int64_t count = info->inputs.count + info->constants.count;
    for (int64_t n = 0; n < info->nodes.count; n++)
        count += info->nodes.items[n].outputs.count;
    source_index index = {wk_handle_new((count + 1) * sizeof(source), NULL), 0};
    if (!index.items)
        return index;
    for (int64_t n = 0; n < info->nodes.count; n++)
        for (int64_t i = 0; i < info->nodes.items[n].outputs.count; i++)
            index.items[index.count++] = (source){info->nodes.items[n].outputs.items[i], n, NULL};
    for (int64_t i = 0; i < info->inputs.count; i++)
        index.items[index.count++] =
            (source){info->inputs.items[i].name, info->nodes.count + i, NULL};
    for (int64_t i = 0; i < info->constants.count; i++)
        index.items[index.count++] =
            (source){info->constants.items[i].name, NO_VERTEX, &info->constants.items[i]};
    qsort(index.items, index.count, sizeof(source), compare_sources);
    for (int64_t i = 0; i < model->values.count; i++) {
        source *found = find_source(index, model->values.items[i].name);
        if (found)
            found->value = &model->values.items[i];
    }
    return index;
}

/* One line of a label. Graphviz gives a meaning to backslashes and to HTML entities. */
static void print_line(const char *text)
{
    for (text = printable(format("%.*s", LONGEST_LABEL, text)); *text; text++) {
        if (*text == '"' || *text == '\\')
            putchar('\\');
        putchar(*text);
        if (*text == '&')
            fputs("amp;", stdout);
    }
    fputs("\\n", stdout);
}

static void print_edge(const source *from, int64_t to)
{
    if (!from || from->vertex == NO_VERTEX)
        return;
    printf("  v%" PRId64 " -> v%" PRId64, from->vertex, to);
    if (from->value) {
        fputs(" [label=\"", stdout);
        print_line(dims_text(from->value->shape));
        fputs("\"]", stdout);
    }
    puts(";");
}

static void print_port(const wk_onnx_value_info *value, int64_t vertex)
{
    printf("  v%" PRId64 " [shape=ellipse, label=\"", vertex);
    print_line(value->name);
    print_line(value_type_text(value));
    puts("\"];");
}

static bool is_unsupported(const wk_onnx_info *info, const char *name)
{
    size_t length = strlen(name);
    for (int64_t i = 0; i < info->unsupported.count; i++) {
        const char *entry = info->unsupported.items[i];
        if (strncmp(entry, name, length) == 0 && (!entry[length] || entry[length] == ' '))
            return true;
    }
    return false;
}

static void print_node(const wk_onnx_info *info, source_index index, int64_t vertex)
{
    wk_scope *scope = wk_scope_open();
    const wk_onnx_node_info *node = &info->nodes.items[vertex];
    const char *type = operator_name(node);
    printf("  v%" PRId64 " [%slabel=\"", vertex, is_unsupported(info, type) ? "color=red, " : "");
    print_line(type);
    if (*node->name)
        print_line(node->name);
    for (int64_t i = 0; i < node->inputs.count; i++) {
        const source *input = find_source(index, node->inputs.items[i]);
        if (input && input->value && input->value->is_parameter)
            print_line(format("%s %s", input->name, dims_text(input->value->shape)));
    }
    puts("\"];");
    for (int64_t i = 0; i < node->inputs.count; i++)
        print_edge(find_source(index, node->inputs.items[i]), vertex);
    wk_scope_close(scope);
}

void describe_as_dot(const description *model)
{
    const wk_onnx_info *info = model->info;
    source_index index = index_sources(model);
    if (!index.items)
        return;
    puts("digraph model {\n"
         "  node [shape=box, fontname=\"sans-serif\", fontsize=10];\n"
         "  edge [fontname=\"sans-serif\", fontsize=9];");
    for (int64_t i = 0; i < info->inputs.count; i++)
        print_port(&info->inputs.items[i], info->nodes.count + i);
    for (int64_t n = 0; n < info->nodes.count; n++)
        print_node(info, index, n);
    for (int64_t i = 0; i < info->outputs.count; i++) {
        int64_t vertex = info->nodes.count + info->inputs.count + i;
        print_port(&info->outputs.items[i], vertex);
        print_edge(find_source(index, info->outputs.items[i].name), vertex);
    }
    puts("}");
}
