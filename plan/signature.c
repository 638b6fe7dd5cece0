#include "plan/signature.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/dispatch/write.h"
#include "onnx_format/find_axes.h"

/* ---- Axes ---- */

bool check_data_bound(int64_t bound)
{
    return (bound >= 0 && bound <= INT32_MAX) ||
           fail(WK_ERROR_ARGUMENT, "max_data_size = %" PRId64 " is outside the limits of 0 and %d",
                bound, INT32_MAX);
}

static bool apply_bound(const axis_spec *bound, tensor_spec *specs, int count)
{
    bool is_used = false;
    for (tensor_spec *spec = specs; spec < specs + count; spec++) {
        for (int d = 0; bound->name && d < spec->rank; d++) {
            if (spec->axes[d].name && strcmp(spec->axes[d].name, bound->name) == 0) {
                spec->axes[d] = *bound;
                is_used = true;
            }
        }
    }
    return is_used;
}

static const char *list_axes(const tensor_spec *specs, int count)
{
    text_builder text = {0};
    for (const tensor_spec *spec = specs; spec < specs + count; spec++) {
        for (int d = 0; d < spec->rank; d++) {
            const char *name = spec->axes[d].name;
            const char *quoted = name ? scope_format("\"%s\"", name) : NULL;
            if (quoted && !(text.items && strstr(text.items, quoted)))
                text_append_masked(&text, "%s%s", text.count > 0 ? ", " : "", quoted);
        }
    }
    const char *names = text_finish(&text);
    return names && *names ? names : "none; name them in `inputs`";
}

static bool apply_bounds(arena *memory, const char *text, tensor_spec *specs, int count)
{
    int bound_count = 0;
    const axis_spec *bounds = parse_bounds(memory, text, &bound_count);
    for (int i = 0; bounds && i < bound_count; i++) {
        if (!bounds[i].name || bounds[i].low == UNSTATED)
            return fail(
                WK_ERROR_ARGUMENT,
                "each of the bounds \"%.300s\" needs a name and a range, as in \"time=1..512\"",
                text);
        if (!apply_bound(&bounds[i], specs, count))
            return fail(WK_ERROR_ARGUMENT,
                        "none of the %d example inputs has the axis \"%s\"; they have %s", count,
                        bounds[i].name, list_axes(specs, count));
    }
    return bounds;
}

static bool has_range(const tensor_spec *specs, int count, const char *name)
{
    for (const tensor_spec *spec = specs; spec < specs + count; spec++) {
        for (int d = 0; d < spec->rank; d++) {
            const axis_spec *axis = &spec->axes[d];
            if (axis->name && axis->low < axis->high && strcmp(axis->name, name) == 0)
                return true;
        }
    }
    return false;
}

/* A module's own signature says what its file may take, and nothing of a plan. */
static void forget_ranges(tensor_spec *specs, int count, bool forgets_axes)
{
    for (tensor_spec *spec = specs; spec < specs + count; spec++) {
        spec->rank = forgets_axes ? UNSTATED : spec->rank;
        for (int d = 0; d < spec->rank; d++)
            spec->axes[d].low = spec->axes[d].high = UNSTATED;
    }
}

static bool fix_open_axes(tensor_spec *specs, int count, bool demands_bounds)
{
    for (tensor_spec *spec = specs; spec < specs + count; spec++) {
        for (int d = 0; d < spec->rank; d++) {
            axis_spec *axis = &spec->axes[d];
            if (!axis->name || has_range(specs, count, axis->name))
                continue;
            if (demands_bounds && axis->low == UNSTATED)
                return fail(
                    WK_ERROR_ARGUMENT,
                    "the axis \"%s\" has no bound, and a plan sets its memory aside beforehand; "
                    "give a range, as in \"%s=1..512\", or write _ to fix it",
                    axis->name, axis->name);
            *axis = (axis_spec){NULL, axis->low, UNSTATED, UNSTATED, UNSTATED};
        }
    }
    return true;
}

static const char **names_of(arena *memory, const char *const *before, int before_count,
                             const tensor_spec *specs, int count)
{
    const char **names =
        specs ? arena_allocate(memory, (size_t)before_count + (size_t)count, sizeof *names) : NULL;
    for (int i = 0; names && i < before_count + count; i++)
        names[i] = i < before_count ? before[i] : specs[i - before_count].name;
    return names;
}

/* A module may be called with fewer tensors than its signature names. */
static tensor_spec *parse_own_signature(arena *memory, const char *text, const char *role,
                                        int count)
{
    int named = 0;
    tensor_spec *specs = parse_name_list(memory, text, role, &named);
    return !specs || named >= count ? specs : parse_signature(memory, text, role, count);
}

bool read_input_signature(arena *memory, plan_signature *signature, wk_tensors examples,
                          const char *inputs, const char *own, const char *bounds)
{
    int count = (int)examples.count;
    tensor_spec *specs = inputs ? parse_signature(memory, inputs, "input", count)
                                : parse_own_signature(memory, own, "input", count);
    signature->names = names_of(memory, NULL, 0, specs, count);
    if (!specs || failed())
        return false;
    if (!inputs)
        forget_ranges(specs, count, !bounds);
    return apply_bounds(memory, bounds, specs, count) && fix_open_axes(specs, count, inputs) &&
           find_axes(memory, &signature->axes, specs, examples);
}

bool fail_for_axis(const char *name, const dynamic_axis *axes, int count)
{
    wk_scope *scope = wk_scope_open();
    text_builder text = {0};
    for (int i = 0; i < count; i++)
        text_append_masked(&text, "%s\"%s\"", i > 0 ? ", " : "it has ", axes[i].name);
    const char *names = count > 0 ? text_finish(&text) : "give it a range when the plan is made";
    record_error(WK_ERROR_ARGUMENT, "the plan has no dynamic axis \"%s\"; %s", name,
                 names ? names : "");
    wk_scope_close(scope);
    return false;
}

/* ---- State ---- */

typedef struct pairing {
    plan_signature *signature;
    const wk_trace *trace;
    wk_tensors examples;
    arena *memory;
} pairing;

/* Sizes that may differ are compared in each run. */
static bool can_feed(const trace_value *output, const trace_value *input)
{
    bool fits = output->dtype == input->dtype && output->shape.count == input->shape.count;
    for (int d = 0; fits && d < input->shape.count; d++)
        fits = !is_fixed(input->sizes.items[d]) || output->shape.items[d] == input->shape.items[d];
    return fits;
}

static bool add_state(const pairing *self, int input, int output)
{
    plan_signature *signature = self->signature;
    const trace_value *old = self->trace->values.items[input],
                      *next = self->trace->outputs.items[output];
    const char *const *output_names = signature->names + self->trace->input_count;
    for (const plan_state *other = signature->states;
         other < signature->states + signature->state_count; other++) {
        if (other->input == input || other->output == output)
            return fail(WK_ERROR_ARGUMENT, "\"%s\" is in two pairs of state",
                        other->input == input ? signature->names[input] : output_names[output]);
    }
    if (!can_feed(next, old))
        return fail(WK_ERROR_SHAPE, "\"%s\" is %s%s, so it cannot feed \"%s\", which is %s%s%s",
                    output_names[output], wk_dtype_name(next->dtype), DIMS_TEXT(next->shape),
                    signature->names[input], wk_dtype_name(old->dtype), DIMS_TEXT(old->shape),
                    next->dtype == old->dtype ? "; a state that grows needs an axis with a bound"
                                              : "");
    wk_tensor *first = arena_retain(self->memory, tensor_snapshot(self->examples.items[input]));
    signature->states[signature->state_count++] = (plan_state){input, output, first};
    return first;
}

/* What the `*` of a pattern stands for in `name`, as text of the current scope, or NULL. */
static const char *match(const char *pattern, const char *name)
{
    size_t head = strcspn(pattern, "*"), length = strlen(name);
    if (!pattern[head])
        return strcmp(pattern, name) == 0 ? "" : NULL;
    size_t tail = strlen(pattern + head + 1);
    bool fits = length >= head + tail && strncmp(name, pattern, head) == 0 &&
                strcmp(name + length - tail, pattern + head + 1) == 0;
    return fits ? scope_format("%.*s", (int)(length - head - tail), name + head) : NULL;
}

static int find_partner(const pairing *self, const char *pattern, const char *stem)
{
    const char *const *names = self->signature->names + self->trace->input_count;
    int head = (int)strcspn(pattern, "*");
    const char *wanted =
        pattern[head] ? scope_format("%.*s%s%s", head, pattern, stem, pattern + head + 1) : pattern;
    for (size_t i = 0; wanted && i < self->trace->outputs.count; i++) {
        if (strcmp(names[i], wanted) == 0)
            return (int)i;
    }
    return -1;
}

static const char *list_names(const char *const *names, size_t count)
{
    enum {
        MOST_LISTED = 6
    };
    text_builder text = {0};
    for (size_t i = 0; i < count && i < MOST_LISTED; i++)
        text_append_masked(&text, "%s\"%s\"", i > 0 ? ", " : "", names[i]);
    text_append(&text, "%s", count > MOST_LISTED ? " and more" : "");
    const char *list = text_finish(&text);
    return list ? list : "";
}

static bool add_matching_states(const pairing *self, name_pair pair)
{
    const char *const *names = self->signature->names;
    int input_count = self->trace->input_count, before = self->signature->state_count;
    for (int input = 0; input < input_count && !failed(); input++) {
        const char *stem = match(pair.left, names[input]);
        int output = stem ? find_partner(self, pair.right, stem) : -1;
        if (output >= 0)
            add_state(self, input, output);
    }
    return !failed() &&
           (self->signature->state_count > before ||
            fail(WK_ERROR_ARGUMENT,
                 "\"%s=%s\" pairs no input with an output; the inputs are %s, and the outputs %s",
                 pair.left, pair.right, list_names(names, (size_t)input_count),
                 list_names(names + input_count, self->trace->outputs.count)));
}

static bool add_last_states(const pairing *self, int count)
{
    int input_count = self->trace->input_count, output_count = (int)self->trace->outputs.count;
    if (count < 0 || count > input_count || count > output_count)
        return fail(
            WK_ERROR_ARGUMENT,
            "state_count = %d does not suit %d inputs and %d outputs: the examples must end "
            "with the first states, and the model must return the next ones",
            count, input_count, output_count);
    for (int back = count; back > 0 && !failed(); back--)
        add_state(self, input_count - back, output_count - back);
    return !failed();
}

bool read_state_signature(arena *memory, plan_signature *signature, const wk_trace *trace,
                          wk_tensors examples, const wk_plan_opts *options)
{
    int output_count = (int)trace->outputs.count, pair_count = 0;
    signature->names = names_of(
        memory, signature->names, trace->input_count,
        parse_own_signature(memory, options->outputs, "output", output_count), output_count);
    signature->states = arena_allocate(memory, (size_t)trace->input_count, sizeof(plan_state));
    const name_pair *pairs =
        failed() ? NULL : parse_state_pairs(memory, options->state, &pair_count);
    pairing self = {signature, trace, examples, memory};
    for (int i = 0; pairs && i < pair_count && !failed(); i++)
        add_matching_states(&self, pairs[i]);
    return pairs && !failed() && add_last_states(&self, options->state_count);
}
