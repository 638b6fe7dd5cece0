/* Keeps numbers that are not finite out of what a run saves, and finds where they came from. */
#include "cli/train/training.h"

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
    int64_t index, field, element;
    double value;
} bad_sample;

/* From the likeliest cause down. A mask may hold -inf on purpose. */
typedef enum suspect {
    NAN_OR_INFINITY,
    MINUS_INFINITY,
    HUGE_VALUE
} suspect;

static wk_tensor *mark_suspects(wk_tensor *x, suspect kind)
{
    const double huge = 1e4;
    if (kind == HUGE_VALUE)
        return wk_ge(wk_abs(x), wk_maximum(wk_max(wk_abs(x)), wk_scalar(huge)));
    return kind == MINUS_INFINITY ? wk_isinf(x) : wk_logical_not(wk_lt(x, wk_scalar(INFINITY)));
}

/* Makes `worst` the field's first sample with such a value, if that is earlier or larger. */
static void search_field(const dataset *data, int64_t place, suspect kind, bad_sample *worst)
{
    bool unscaled = place == 0 && data->unscaled && kind != HUGE_VALUE;
    wk_tensor *x = unscaled ? data->unscaled : data->fields[place].values;
    if (!is_floating(x) || wk_numel(x) == 0)
        return;
    wk_scope *scope = wk_scope_open();
    x = values_by_sample(data, place, x);
    int64_t width = wk_size(x, 1);
    x = wk_reshape(x, WK_DIMS(-1));
    wk_tensor *is_bad = mark_suspects(x, kind);
    if (wk_item(wk_any(is_bad, WK_NO_DIMS, false)) > 0) {
        int64_t at = wk_item_int(wk_argmax(wk_to(is_bad, WK_UINT8), 0, false));
        bad_sample found = {at / width, place, at % width, wk_item(wk_select(x, 0, at))};
        if (kind == HUGE_VALUE ? fabs(found.value) > fabs(worst->value)
                               : found.index < worst->index)
            *worst = found;
    }
    wk_scope_close(scope);
}

static const char *field_name(const session *run, bad_sample sample)
{
    const dataset *data = &run->data;
    if (data->table)
        return column_name(data->table, data->columns[sample.field][sample.element]);
    return sample.field < data->input_count ? run->info->inputs.items[sample.field].name : "target";
}

static const char *cause_and_cure(const session *run)
{
    const dataset *data = &run->data;
    bad_sample worst = {.index = INT64_MAX};
    for (suspect kind = NAN_OR_INFINITY; kind <= HUGE_VALUE && worst.index == INT64_MAX; kind++)
        for (int64_t i = 0; i <= data->input_count && ok(); i++)
            search_field(data, i, kind, &worst);
    if (worst.index == INT64_MAX || !ok())
        return "lower --lr, or scale the data";
    return format("%s has %s in \"%s\"; correct it, or if it is meant, %slower --lr",
                  sample_name(data, worst.index),
                  isnan(worst.value) ? "NaN" : format("%g", worst.value), field_name(run, worst),
                  isfinite(worst.value) ? "scale the data or " : "");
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

static bool was_infinite(wk_named_tensors before, const char *name)
{
    for (int64_t i = 0; i < before.count; i++)
        if (same_text(before.items[i].name, name))
            return !is_finite(before.items[i].tensor);
    return false;
}

bool merge_if_finite(wk_module *model)
{
    wk_named_tensors before = wk_state_dict(model);
    wk_lora_merge(model);
    wk_named_tensors after = wk_state_dict(model);
    for (int64_t i = 0; i < after.count && ok(); i++)
        if (!is_finite(after.items[i].tensor) && !was_infinite(before, after.items[i].name))
            reject("\"%s\" is not finite with its adapter merged, and was not saved: lower --lr",
                   after.items[i].name);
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
