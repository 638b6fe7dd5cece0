/* Keeps numbers that are not finite out of what a run saves, and finds where they came from. */
#include "cli/train/training.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static bool is_floating(const wk_tensor *x)
{
    return x && wk_dtype_is_floating_point(wk_dtype_of(x));
}

/* A sum is quicker than a test of each element, but may overflow by itself. */
static bool is_finite(wk_tensor *x)
{
    wk_scope *scope = wk_scope_open();
    bool finite = !is_floating(x) || isfinite(wk_item(wk_sum(wk_detach(x), WK_NO_DIMS, false))) ||
                  wk_item(wk_all(wk_isfinite(x), WK_NO_DIMS, false)) > 0;
    wk_scope_close(scope);
    return finite;
}

bool find_infinite_constants(session *run)
{
    wk_named_tensors state = wk_state_dict(run->model);
    run->is_infinite_constant = wk_handle_new(state.count + 1, NULL);
    wk_named_tensors trained = run->weights.parameters;
    for (int64_t i = 0; i < state.count && ok(); i++) {
        bool is_constant = !is_finite(state.items[i].tensor);
        for (int64_t k = 0; is_constant && k < trained.count; k++)
            is_constant = !same_text(trained.items[k].name, state.items[i].name) ||
                          !wk_requires_grad(trained.items[k].tensor);
        run->is_infinite_constant[i] = is_constant;
    }
    return ok();
}

/* Or NULL. A master that is not finite has made its parameter so. */
static const char *first_bad_tensor(const session *run)
{
    wk_named_tensors state = wk_state_dict(run->model);
    for (int64_t i = 0; i < state.count && ok(); i++)
        if (!run->is_infinite_constant[i] && !is_finite(state.items[i].tensor))
            return format("\"%s\"", state.items[i].name);
    state = wk_optimizer_state_dict(run->optimizer);
    for (int64_t i = 0; i < state.count && ok(); i++) {
        const char *name = state.items[i].name;
        if (strncmp(name, "state.", strlen("state.")) != 0 || is_finite(state.items[i].tensor))
            continue;
        char *kind;
        long place = strtol(name + strlen("state."), &kind, 10);
        return format("the optimizer's %s of \"%s\"", kind + 1,
                      run->weights.parameters.items[place].name);
    }
    return NULL;
}

typedef struct bad_sample {
    int64_t index, field;
    double value;
} bad_sample;

/* Makes `first` the field's first sample with such a value, if that comes earlier. */
static void search_field(const dataset *data, int64_t place, bool negative, bad_sample *first)
{
    wk_tensor *x = place == 0 && data->unscaled ? data->unscaled : data->fields[place].values;
    if (!is_floating(x) || is_finite(x))
        return;
    wk_scope *scope = wk_scope_open();
    x = wk_transpose(x, 0, data->fields[place].batch_axis);
    int64_t width = wk_numel(x) / wk_size(x, 0);
    x = wk_reshape(x, WK_DIMS(-1));
    wk_tensor *is_bad = negative ? wk_isinf(x) : wk_logical_not(wk_lt(x, wk_scalar(INFINITY)));
    if (wk_item(wk_any(is_bad, WK_NO_DIMS, false)) > 0) {
        int64_t element = wk_item_int(wk_argmax(wk_to(is_bad, WK_UINT8), 0, false));
        if (element / width < first->index)
            *first = (bad_sample){element / width, place, wk_item(wk_select(x, 0, element))};
    }
    wk_scope_close(scope);
}

/* A mask may hold -inf on purpose, so that is named last. */
static const char *cause_and_cure(const session *run)
{
    const dataset *data = &run->data;
    bad_sample first = {.index = INT64_MAX};
    for (int negative = 0; negative <= 1 && first.index == INT64_MAX; negative++)
        for (int64_t i = 0; i <= data->input_count && ok(); i++)
            search_field(data, i, negative, &first);
    if (first.index == INT64_MAX)
        return "lower --lr, or scale the data";
    return format(
        "sample %" PRId64 " of \"%s\", counted from 0, has %s in \"%s\"; correct it, or "
        "if it is meant, lower --lr",
        first.index, settings.data, isnan(first.value) ? "NaN" : format("%g", first.value),
        first.field < data->input_count ? run->info->inputs.items[first.field].name : "target");
}

bool check_finite(const session *run)
{
    wk_scope *scope = wk_scope_open();
    const char *tensor = ok() ? first_bad_tensor(run) : NULL;
    if (tensor && ok())
        reject("%s is not finite, and was not saved: %s", tensor, cause_and_cure(run));
    wk_scope_close(scope);
    return ok();
}

bool check_loss(const session *run, double loss)
{
    if (!ok() || isfinite(loss))
        return ok();
    const char *tensor = first_bad_tensor(run);
    return reject("the loss is %s%s: %s", isnan(loss) ? "NaN" : "infinite",
                  tensor ? format(", and %s is not finite", tensor) : "", cause_and_cure(run));
}
