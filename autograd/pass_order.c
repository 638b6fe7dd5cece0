#include "autograd/pass_order.h"

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"

static void destroy_schedule(void *self)
{
    schedule *plan = self;
    for (size_t i = 0; i < plan->tasks.capacity; i++) {
        backward_task *task = plan->tasks.entries[i].value;
        if (!task)
            continue;
        for (int output = 0; output < task->node->output_count; output++)
            release(task->grads[output]);
        release(task->node);
    }
    map_free(&plan->tasks);
    release(plan->memory);
}

static backward_task *find_or_add_task(schedule *plan, tape_node *node)
{
    backward_task *task = map_get(&plan->tasks, (uintptr_t)node);
    if (task)
        return task;
    task = arena_allocate(plan->memory, 1,
                          sizeof *task + (size_t)node->output_count * sizeof(wk_tensor *));
    if (!task || !map_put(&plan->tasks, (uintptr_t)node, task))
        return NULL;
    task->node = retain(node);
    task->runs = plan->wants_all_leaves;
    return task;
}

backward_task *task_at(const schedule *plan, tape_edge edge)
{
    backward_task *task = edge.node ? map_get(&plan->tasks, (uintptr_t)edge.node) : NULL;
    return task && (task->runs || task->wanted) ? task : NULL;
}

/* A depth-first search with its stack in the tasks, so that a graph of any depth fits. An input is
 * counted once the search below it is over, since only then is it known to be needed. */
static bool search_from(schedule *plan, backward_task *top)
{
    while (top) {
        if (top->inputs_searched == top->node->input_count) {
            backward_task *done = top;
            top = done->next;
            done->next = NULL;
            continue;
        }
        tape_edge edge = top->node->inputs[top->inputs_searched].source;
        backward_task *source = edge.node ? find_or_add_task(plan, edge.node) : NULL;
        if (edge.node && !source)
            return false;
        if (source && source->inputs_searched < source->node->input_count) {
            source->next = top;
            top = source;
            continue;
        }
        if (source && (source->runs || source->wanted)) {
            source->waiting_for++;
            top->runs = true;
        }
        top->inputs_searched++;
    }
    return true;
}

schedule *schedule_new(wk_tensors outputs, const wk_tensors *inputs)
{
    schedule *plan = wk_handle_new(sizeof *plan, destroy_schedule);
    if (!plan)
        return NULL;
    plan->wants_all_leaves = !inputs;
    plan->memory = retain(arena_new());
    if (!plan->memory)
        return NULL;
    for (int64_t i = 0; inputs && i < inputs->count; i++) {
        backward_task *task = find_or_add_task(plan, edge_of(inputs->items[i]).node);
        if (!task)
            return NULL;
        task->wanted = true;
    }
    for (int64_t i = 0; i < outputs.count; i++) {
        backward_task *task = find_or_add_task(plan, edge_of(outputs.items[i]).node);
        if (!task || !search_from(plan, task))
            return NULL;
        task->waiting_for++;
    }
    return plan;
}

void task_arrived(schedule *plan, backward_task *task)
{
    if (--task->waiting_for > 0)
        return;
    task->next = plan->ready;
    plan->ready = task;
}

backward_task *next_task(schedule *plan)
{
    backward_task *task = plan->ready;
    if (task)
        plan->ready = task->next;
    return task;
}
