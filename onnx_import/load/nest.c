/* Nesting the children as the original model's modules were. The nodes of a module that was called
 * once follow each other. They move into a graph of their own, and a call takes their place. */
#include <string.h>

#include "nn/names.h"
#include "onnx_import/load/loader.h"

enum {
    DEEPEST_NESTING = 16
};

/* Nodes from `first` to before `end`, whose paths start with the same `length` bytes. */
typedef struct node_run {
    import_node **first, **end;
    size_t length; /* 0 for a node that lies in no module within the graph's own */
} node_run;

typedef struct nesting {
    loader *loader;
    import_unit *unit;
    import_child *group; /* NULL for the model */
    int depth;
    int needed; /* the mark of the values that later nodes read */
    map runs;   /* by a hash of their path: the last node of the module's only run, or `self` */
} nesting;

/* The length of the path of the module, directly within the graph's own, that a node lies in. */
static size_t inner_path_length(const nesting *self, const import_node *node)
{
    const char *path = node->module_path;
    size_t start = self->group ? strlen(self->group->name) + 1 : 0;
    size_t length = path && strlen(path) > start ? strcspn(path + start, ".") : 0;
    return length > 0 ? start + length : 0;
}

static node_run run_before(const nesting *self, import_node **end)
{
    node_run run = {end - 1, end, inner_path_length(self, end[-1])};
    while (run.length > 0 && run.first > self->unit->graph->nodes &&
           inner_path_length(self, run.first[-1]) == run.length &&
           strncmp(run.first[-1]->module_path, end[-1]->module_path, run.length) == 0)
        run.first--;
    return run;
}

static uint64_t key_of(node_run run)
{
    return hash_bytes(0, (*run.first)->module_path, run.length);
}

static void count_runs(nesting *self)
{
    const import_graph *graph = self->unit->graph;
    for (import_node **end = graph->nodes + graph->node_count; end > graph->nodes && !failed();) {
        node_run run = run_before(self, end);
        if (run.length > 0)
            map_put(&self->runs, key_of(run),
                    map_get(&self->runs, key_of(run)) ? (void *)self : end[-1]);
        end = run.first;
    }
}

/* A module needs no group if its only child has its name already. */
static bool deserves_group(const nesting *self, node_run run)
{
    if (run.length == 0 || map_get(&self->runs, key_of(run)) != run.end[-1])
        return false;
    const char *path = (*run.first)->module_path;
    int children = 0;
    bool has_namesake = false;
    for (import_node **at = run.first; at < run.end; at++) {
        if (has_subgraph(*at))
            return false;
        const char *name = (*at)->child_index >= 0 ? (*at)->child->name : "";
        children += (*at)->child_index >= 0;
        has_namesake |= strlen(name) == run.length && strncmp(name, path, run.length) == 0;
    }
    return has_namesake
               ? children > 1
               : children > 0 && !names_find_start(&self->loader->taken_names, path, run.length);
}

static bool start_group(nesting *self, import_child *group, node_run run)
{
    loader *model = self->loader;
    size_t inputs = 0, outputs = 0, count = (size_t)(run.end - run.first);
    for (import_node **at = run.first; at < run.end; at++) {
        inputs += (size_t)(*at)->inputs.count;
        outputs += (size_t)(*at)->outputs.count;
    }
    const char *path =
        arena_format(model->memory, "%.*s", (int)run.length, (*run.first)->module_path);
    *group = (import_child){
        path,
        "OnnxModule",
        .prefixes_members = true,
        .graph = {.nodes = arena_copy(model->memory, run.first, count, sizeof(import_node *)),
                  .node_count = (int)count,
                  .inputs = {new_value_list(model, inputs).items, 0},
                  .outputs = {new_value_list(model, outputs).items, 0}},
        .unit = {&group->graph, .is_child = true, .is_group = true},
        .call = {.type = "OnnxModule",
                 .name = path,
                 .inputs = {new_value_list(model, inputs).items, 0},
                 .outputs = {new_value_list(model, outputs).items, 0},
                 .child = group,
                 .child_index = self->unit->member_count},
        .index = self->unit->member_count};
    self->unit->member_count++;
    return !failed();
}

/* The value that stands for `outer` within the group, which `from` and `to` pair up. */
static import_value *cross(loader *self, map *inner_values, import_child *group,
                           import_value *outer, value_list *from, value_list *to)
{
    import_value *inner = failed() ? NULL : new_value(self, &group->graph, outer->name);
    if (!inner || !map_put(inner_values, (uintptr_t)outer, inner))
        return NULL;
    inner->outer = outer;
    from->items[from->count++] = outer;
    to->items[to->count++] = inner;
    return inner;
}

static void move_node(const nesting *self, map *inner_values, import_child *group,
                      import_node *node)
{
    import_graph *graph = &group->graph;
    for (int i = 0; i < node->inputs.count; i++) {
        import_value *input = node->inputs.items[i];
        if (!input || input->graph == graph || (input->source && input->member < 0))
            continue;
        import_value *known = map_get(inner_values, (uintptr_t)input);
        node->inputs.items[i] = known ? known
                                      : cross(self->loader, inner_values, group, input,
                                              &group->call.inputs, &graph->inputs);
    }
    for (int i = 0; i < node->outputs.count; i++) {
        import_value *output = node->outputs.items[i];
        if (output && output->visit == self->needed) {
            output->producer = &group->call;
            output = node->outputs.items[i] = cross(self->loader, inner_values, group, output,
                                                    &group->call.outputs, &graph->outputs);
        }
        if (output) {
            output->graph = graph;
            output->producer = node;
        }
    }
    if (node->child_index >= 0)
        node->child_index = node->child->index = group->unit.member_count++;
}

static bool nest_unit(loader *model, import_unit *unit, import_child *group, int depth);

/* Returns the call that takes the run's place. */
static import_node *make_group(nesting *self, node_run run)
{
    import_child *group = arena_allocate(self->loader->memory, 1, sizeof *group);
    if (!group || !start_group(self, group, run))
        return NULL;
    map inner_values = {0};
    for (import_node **at = run.first; at < run.end && !failed(); at++)
        move_node(self, &inner_values, group, *at);
    map_free(&inner_values);
    return !failed() && nest_unit(self->loader, &group->unit, group, self->depth + 1) &&
                   schedule_unit(self->loader, &group->unit)
               ? &group->call
               : NULL;
}

static void mark_needed(const nesting *self, value_list values)
{
    for (int i = 0; i < values.count; i++) {
        if (values.items[i])
            values.items[i]->visit = self->needed;
    }
}

/* Going backwards, what remains of the graph's nodes gathers at the end of their list. */
static bool nest_unit(loader *model, import_unit *unit, import_child *group, int depth)
{
    if (depth == DEEPEST_NESTING)
        return true;
    import_graph *graph = unit->graph;
    nesting self = {model, unit, group, depth, .needed = ++model->visit};
    count_runs(&self);
    mark_needed(&self, graph->outputs);
    import_node **last = graph->nodes + graph->node_count, **kept = last;
    for (import_node **end = last; end > graph->nodes && !failed();) {
        node_run run = run_before(&self, end);
        import_node *call = deserves_group(&self, run) ? make_group(&self, run) : NULL;
        end = run.first;
        if (call) {
            *run.first = call;
            run.end = run.first + 1;
        }
        while (run.end > run.first) {
            *--kept = *--run.end;
            mark_needed(&self, (*kept)->inputs);
            mark_needed(&self, (*kept)->reads);
        }
    }
    map_free(&self.runs);
    graph->nodes = kept;
    graph->node_count = (int)(last - kept);
    return !failed();
}

/* A node that the exporter's optimizer or the import made has no path, and goes with the next. */
bool nest_children(loader *self, import_unit *root)
{
    const import_graph *graph = root->graph;
    for (int i = graph->node_count - 2; i >= 0; i--) {
        if (!graph->nodes[i]->module_path)
            graph->nodes[i]->module_path = graph->nodes[i + 1]->module_path;
    }
    return nest_unit(self, root, NULL, 0);
}
