/* The order in which nodes run, which of them are needed, and how long each value lives. */
#include "onnx_import/load/loader.h"

typedef LIST_OF(import_value *) read_list;

/* Adds, once each, those of `values` that `inside` does not define. */
static void add_reads(read_list *reads, value_list values, const import_graph *inside, int visit)
{
    for (int i = 0; i < values.count; i++) {
        import_value *value = values.items[i];
        if (value && value->graph != inside && value->visit != visit && LIST_PUSH(reads, value))
            value->visit = visit;
    }
}

static bool arrange(loader *self, import_graph *graph);

static bool find_reads(loader *self, import_node *node)
{
    for (int i = 0; i < node->attribute_count; i++) {
        if (subgraph_at(node, i) && !arrange(self, subgraph_at(node, i)))
            return false;
    }
    read_list reads = {0};
    int visit = ++self->visit;
    add_reads(&reads, node->inputs, NULL, visit);
    for (int i = 0; i < node->attribute_count; i++) {
        const import_graph *inner = subgraph_at(node, i);
        for (int j = 0; inner && j < inner->node_count; j++)
            add_reads(&reads, inner->nodes[j]->reads, inner, visit);
        if (inner)
            add_reads(&reads, inner->outputs, inner, visit);
    }
    node->reads =
        (value_list){arena_copy(self->memory, reads.items, reads.count, sizeof(import_value *)),
                     (int)reads.count};
    memory_free(reads.items);
    return !failed();
}

typedef struct sort_step {
    import_node *node;
    int next_read;
} sort_step;

/* Depth first, by a loop. Nodes that are in order stay so. */
static bool sort_nodes(loader *self, import_graph *graph)
{
    import_node **sorted =
        arena_allocate(self->memory, (size_t)graph->node_count, sizeof(import_node *));
    LIST_OF(sort_step) path = {0};
    int on_path = ++self->visit, done = ++self->visit, count = 0;
    for (int i = 0; sorted && i < graph->node_count && !failed(); i++) {
        if (graph->nodes[i]->visit == done ||
            !LIST_PUSH(&path, (sort_step){.node = graph->nodes[i]}))
            continue;
        while (path.count > 0 && !failed()) {
            sort_step *step = &path.items[path.count - 1];
            import_node *node = step->node;
            node->visit = on_path;
            if (step->next_read == node->reads.count) {
                node->visit = done;
                sorted[count++] = node;
                path.count--;
                continue;
            }
            const import_value *value = node->reads.items[step->next_read++];
            import_node *producer = value->graph == graph ? value->producer : NULL;
            if (producer && producer->visit == on_path)
                record_error(WK_ERROR_FORMAT, "the graph has a cycle: \"%s\" depends on itself",
                             value->name);
            else if (producer && producer->visit != done &&
                     !LIST_PUSH(&path, (sort_step){.node = producer}))
                break;
        }
    }
    memory_free(path.items);
    graph->nodes = sorted;
    return !failed();
}

static void mark_producers(value_list values, const import_graph *graph, int visit)
{
    for (int i = 0; i < values.count; i++) {
        if (values.items[i]->graph == graph && values.items[i]->producer)
            values.items[i]->producer->visit = visit;
    }
}

static void prune_nodes(loader *self, import_graph *graph)
{
    int needed = ++self->visit, count = 0;
    mark_producers(graph->outputs, graph, needed);
    for (int i = graph->node_count - 1; i >= 0; i--) {
        if (graph->nodes[i]->visit == needed)
            mark_producers(graph->nodes[i]->reads, graph, needed);
    }
    for (int i = 0; i < graph->node_count; i++) {
        if (graph->nodes[i]->visit == needed)
            graph->nodes[count++] = graph->nodes[i];
    }
    graph->node_count = count;
}

static bool arrange(loader *self, import_graph *graph)
{
    for (int i = 0; i < graph->node_count; i++) {
        if (!find_reads(self, graph->nodes[i]))
            return false;
    }
    if (!sort_nodes(self, graph))
        return false;
    prune_nodes(self, graph);
    return true;
}

/* Returns whether any of the values varies. */
static bool count_uses(loader *self, value_list values, int visit)
{
    bool varies = false;
    for (int i = 0; i < values.count; i++) {
        import_value *value = values.items[i];
        if (!value)
            continue;
        if (value->visit != visit && (!value->source || LIST_PUSH(&self->constants, value)))
            value->use_count = 0;
        value->visit = visit;
        value->use_count++;
        varies |= value->varies;
    }
    return varies;
}

static void list_in_use(loader *self, const import_graph *graph, int visit)
{
    for (int i = 0; i < graph->inputs.count; i++)
        graph->inputs.items[i]->varies = true;
    for (int i = 0; i < graph->node_count; i++) {
        import_node *node = graph->nodes[i];
        node->varies = count_uses(self, node->inputs, visit);
        for (int j = 0; j < node->attribute_count; j++) {
            if (subgraph_at(node, j)) {
                list_in_use(self, subgraph_at(node, j), visit);
                node->varies = true;
            }
        }
        for (int j = 0; j < node->outputs.count; j++) {
            if (node->outputs.items[j])
                node->outputs.items[j]->varies = node->varies;
        }
        if (!LIST_PUSH(&self->nodes, node))
            return;
    }
    count_uses(self, graph->outputs, visit);
}

bool arrange_graphs(loader *self)
{
    self->nodes.count = self->constants.count = 0;
    if (arrange(self, self->graph))
        list_in_use(self, self->graph, ++self->visit);
    return !failed();
}

static void assign_slots(value_list values, int *slot_count)
{
    for (int i = 0; i < values.count; i++) {
        if (values.items[i])
            values.items[i]->slot = (*slot_count)++;
    }
}

/* Going backwards, a value that has not been seen yet is at its last use. */
static void note_last_uses(value_list values, const import_graph *graph, int visit,
                           value_list *dying)
{
    for (int i = 0; i < values.count; i++) {
        import_value *value = values.items[i];
        if (!value || value->graph != graph || value->source || value->visit == visit)
            continue;
        value->visit = visit;
        if (dying)
            dying->items[dying->count++] = value;
    }
}

static bool schedule(loader *self, import_graph *graph, int *slot_count)
{
    assign_slots(graph->inputs, slot_count);
    for (int i = 0; i < graph->node_count; i++) {
        const import_node *node = graph->nodes[i];
        assign_slots(node->outputs, slot_count);
        for (int j = 0; j < node->attribute_count; j++) {
            if (subgraph_at(node, j) && !schedule(self, subgraph_at(node, j), slot_count))
                return false;
        }
    }
    int visit = ++self->visit;
    note_last_uses(graph->outputs, graph, visit, NULL);
    for (int i = graph->node_count - 1; i >= 0; i--) {
        import_node *node = graph->nodes[i];
        node->dying = new_value_list(self, (size_t)node->outputs.count + (size_t)node->reads.count);
        if (!node->dying.items)
            return false;
        node->dying.count = 0;
        note_last_uses(node->outputs, graph, visit, &node->dying);
        note_last_uses(node->reads, graph, visit, &node->dying);
    }
    return true;
}

bool schedule_unit(loader *self, import_unit *unit)
{
    unit->slot_count = 0;
    return arrange(self, unit->graph) && schedule(self, unit->graph, &unit->slot_count);
}
