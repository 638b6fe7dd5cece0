/* In a device's program, arithmetic on sizes stays on the host, as it does eagerly. So it costs no
 * kernel, and a size or a branch that follows from it needs no wait. */
#include "libtensor/base/scope.h"
#include "plan/measurer.h"

enum {
    LARGEST_ON_HOST = 2048 /* bytes, unless it gives a size */
};

static plan_value *viewed_value(plan_value *value, const bool *is_view)
{
    while (is_view[value->index])
        value = value->parent;
    return value;
}

typedef struct value_marks {
    bool *is_view;    /* at every size */
    bool *is_written; /* in place, or by several steps, some of which may be the device's */
} value_marks;

static void mark_values(const plan_program *program, value_marks marks)
{
    for (size_t i = 0; i < program->steps.count; i++) {
        const plan_step *step = &program->steps.items[i];
        plan_value *result = step->call.output_count > 0 ? step_output(step, 0) : NULL;
        if (!result)
            continue;
        bool is_in_place = step->call.input_count > 0 && result == step->operands[0];
        for (plan_value *at = result; at && (is_in_place || result->is_row_major); at = at->parent)
            marks.is_written[at->index] = true;
        marks.is_view[result->index] |=
            !is_in_place && result->parent && gives_only_views(step->call.op);
    }
}

static int inputs_read_by(const plan_step *step)
{
    return step->call.op->flags & OP_SHAPES_ONLY ? 0 : step->call.input_count;
}

static bool suits_host(const plan_step *step, value_marks marks)
{
    if (step->kind != STEP_OP || step->call.op->flags & OP_RANDOM)
        return false;
    bool gives_size = false;
    for (int i = 0; i < step->call.output_count; i++) {
        const plan_value *result = step_output(step, i);
        gives_size |= result->gives_size;
        if (result->kind != IN_BLOCK || result->feeds || marks.is_written[result->index] ||
            marks.is_view[result->index] || (result->size > LARGEST_ON_HOST && !result->gives_size))
            return false;
    }
    for (int i = 0; i < inputs_read_by(step); i++) {
        const plan_value *x =
            step->operands[i] ? viewed_value(step->operands[i], marks.is_view) : NULL;
        if (x && x->kind != ON_HOST &&
            !(x->borrowed && (gives_size || x->borrowed->storage->size <= LARGEST_ON_HOST)))
            return false;
    }
    return true;
}

static void move_to_host(plan_step *step, value_marks marks)
{
    step->call.device = WK_CPU;
    for (int i = 0; i < step->call.output_count; i++)
        step_output(step, i)->kind = ON_HOST;
    for (int i = 0; i < inputs_read_by(step); i++) {
        if (step->operands[i])
            viewed_value(step->operands[i], marks.is_view)->device = WK_CPU;
    }
}

/* A number stays on the host too, where a kernel can make use of its value. */
bool choose_host_steps(plan_program *program)
{
    value_marks marks = {scope_allocate(program->values.count, sizeof(bool)),
                         scope_allocate(program->values.count, sizeof(bool))};
    if (failed())
        return false;
    for (size_t i = 0; i < program->values.count; i++) {
        plan_value *value = program->values.items[i];
        if (value->borrowed && value->borrowed->storage->size > sizeof(double))
            value->device = program->device;
    }
    mark_values(program, marks);
    for (size_t i = 0; i < program->run_count; i++) {
        if (suits_host(&program->steps.items[i], marks))
            move_to_host(&program->steps.items[i], marks);
    }
    return true;
}
