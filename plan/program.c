#include "plan/program.h"

#include "libtensor/base/object.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/write.h"
#include "plan/measurer.h"
#include "plan/steps.h"

static void destroy_program(void *self)
{
    plan_program *program = self;
    memory_free(program->values.items);
    memory_free(program->steps.items);
    memory_free(program->guesses.items);
    release(program->memory);
}

static plan_program *new_program(const program_request *request, wk_device device)
{
    plan_program *program = wk_handle_new(sizeof *program, destroy_program);
    arena *memory = program ? program->memory = retain(arena_new()) : NULL;
    if (!memory)
        return NULL;
    program->threads = device ? 1 : request->threads;
    program->device = device;
    program->data_bound = request->data_bound;
    program->axis_count = request->axes ? request->axes->count : 0;
    dynamic_axis *axes = arena_copy(memory, request->axes ? request->axes->items : NULL,
                                    (size_t)program->axis_count, sizeof *axes);
    for (int i = 0; axes && i < program->axis_count; i++)
        axes[i].name = arena_format(memory, "%s", axes[i].name);
    program->axes = axes;
    program->state_count = request->state_count;
    program->states =
        arena_copy(memory, request->states, (size_t)request->state_count, sizeof(plan_state));
    for (int i = 0; program->states && i < program->state_count; i++)
        arena_retain(memory, program->states[i].first);
    return failed() ? NULL : program;
}

static bool measure_and_place(plan_program *program)
{
    measurer self;
    bool is_measured = start_measuring(&self, program) && survey_sizes(&self);
    end_measuring(&self);
    if (is_measured && (!program->device || choose_host_steps(program)))
        keep_constants(&self);
    return !failed() && place_values(program, self.runner);
}

plan_program *program_of_trace(wk_trace *trace, const program_request *request)
{
    wk_scope *scope = wk_scope_open();
    plan_program *program = new_program(request, trace->device);
    formula_table *outer = use_formulas(&trace->formulas);
    bool has_steps = program && build_steps(program, trace, request);
    use_formulas(outer);
    return wk_scope_return(scope, has_steps && measure_and_place(program) ? program : NULL);
}

/* A dynamic size is shown with its largest. */
static void append_operands(text_builder *text, plan_value *const *operands, int count)
{
    const char *separator = "";
    for (int i = 0; i < count; i++) {
        const plan_value *value = operands[i];
        if (!value || (value->kind == IN_BLOCK && value->layout_count == 0))
            continue;
        text_append(text, "%s%s[", separator, wk_dtype_name(value->dtype));
        for (int d = 0; d < value->shape.count; d++)
            text_append(text, "%s%s%" PRId64, d > 0 ? ", " : "",
                        value->dynamic_dims >> d & 1 ? ".." : "", value->shape.items[d]);
        text_append(text, "]");
        separator = ", ";
    }
}

static bool computes(const plan_step *step)
{
    if (step->kind == STEP_OUTPUT)
        return !step->operands[1]->needs_no_copy;
    return step->kind == STEP_OP ? step->call.kernel != NULL
                                 : step->kind != STEP_NEW_STACK && step->kind != STEP_CHECK;
}

static void append_steps(text_builder *text, const plan_program *program, size_t begin, size_t end,
                         int depth)
{
    for (size_t i = begin; i < end; i = program->steps.items[i].next) {
        const plan_step *step = &program->steps.items[i];
        if (!computes(step))
            continue;
        text_append(text, "%s%*s%s(", text->count > 0 ? "\n" : "", 2 * depth, "",
                    step->call.op->name);
        append_operands(text, step->operands, step->call.input_count);
        text_append(text, step->call.output_count > 0 ? ") -> " : ")");
        append_operands(text, step->operands + step->call.input_count, step->call.output_count);
        text_append_masked(text, "%s%s", *step->module_path ? "  in " : "", step->module_path);
        append_steps(text, program, i + 1, step->next, depth + 1);
    }
}

const char *program_to_string(const plan_program *program)
{
    text_builder text = {0};
    append_steps(&text, program, 0, program->run_count, 0);
    return text_finish(&text);
}
