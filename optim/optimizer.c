/* Making an optimizer, and its groups and options. */
#include "optim/optimizer.h"

#include <math.h>
#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/device.h>

#include "libtensor/base/object.h"
#include "libtensor/dispatch/transfer.h"

bool kept_tensors_add(kept_tensors *list, wk_tensor *x)
{
    return x && LIST_PUSH(list, x) && retain(x);
}

void kept_tensors_free(kept_tensors *list)
{
    for (size_t i = 0; i < list->count; i++)
        release(list->items[i]);
    memory_free(list->items);
    *list = (kept_tensors){0};
}

static void destroy_optimizer(void *self)
{
    wk_optimizer *optimizer = self;
    for (size_t i = 0; i < optimizer->slots.count; i++) {
        release(optimizer->slots.items[i].parameter);
        for (int k = 0; k <= GRAD_SUM; k++)
            release(optimizer->slots.items[i].tensors[k]);
    }
    for (size_t i = 0; i < optimizer->groups.count; i++)
        memory_free(optimizer->groups.items[i].name);
    for (size_t i = 0; i < optimizer->tallies.count; i++)
        release(optimizer->tallies.items[i].taken);
    memory_free(optimizer->tallies.items);
    memory_free(optimizer->slots.items);
    memory_free(optimizer->groups.items);
    kept_tensors_free(&optimizer->history);
    hooks_free(&optimizer->exchange_hooks);
    hooks_free(&optimizer->pre_hooks);
    hooks_free(&optimizer->commit_hooks);
    hooks_free(&optimizer->post_hooks);
    release(optimizer->kind_owner);
}

static bool check_option(option_spec spec, double value)
{
    const struct {
        bool holds;
        const char *text;
    } ranges[] = {
        [ANY_FINITE] = {true, "finite"},
        [NOT_NEGATIVE] = {value >= 0, "finite and not negative"},
        [BELOW_ONE] = {value >= 0 && value < 1, "at least 0 and below 1"},
        [FLAG] = {value == 0 || value == 1, "0 or 1"},
        [POSITIVE_COUNT] = {value >= 1 && value == floor(value), "a positive whole number"},
    };
    return (isfinite(value) && ranges[spec.range].holds) ||
           fail(WK_ERROR_ARGUMENT, "%s is %g, and must be %s", spec.name, value,
                ranges[spec.range].text);
}

bool optimizer_check_options(const optimizer_kind *kind, const double *options)
{
    for (int i = 0; kind->options[i].name; i++) {
        if (!check_option(kind->options[i], options[i]))
            return false;
    }
    return !kind->check || kind->check(options);
}

bool optimizer_check_idle(const wk_optimizer *optimizer)
{
    return !optimizer->updating ||
           fail(WK_ERROR_ARGUMENT, "the optimizer is in the middle of an update");
}

wk_optimizer *optimizer_new(const optimizer_kind *kind, wk_tensors parameters,
                            const double *options)
{
    if (failed() || !optimizer_check_options(kind, options))
        return NULL;
    wk_optimizer *optimizer =
        scope_adopt(handle_new("wk_optimizer", sizeof *optimizer, destroy_optimizer));
    if (!optimizer)
        return NULL;
    optimizer->kind = kind;
    for (int i = 0; kind->options[i].name; i++)
        optimizer->defaults[i] = options[i];
    return wk_add_param_group(optimizer, "default", parameters) == WK_OK ? optimizer : NULL;
}

wk_tensor *optimizer_new_state(const wk_tensor *parameter)
{
    wk_dtype dtype = widened_dtype(parameter->dtype);
    wk_tensor *state = tensor_describe(dtype, parameter->sizes, parameter->rank);
    if (!state)
        return NULL;
    tensor_order_like(state, parameter);
    state->device = parameter->device;
    wk_tensor zero = {&(double){0}, dtype, .numel = 1, .contiguous = true};
    return tensor_allocate(state, false) && transfer_elements(state, &zero) ? state : NULL;
}

wk_tensor *following(wk_tensor *x, wk_dtype dtype, wk_device device)
{
    return x->dtype == dtype && x->device == device ? x : wk_to_device(wk_to(x, dtype), device);
}

static bool check_parameter(const wk_tensor *x, int64_t index, const map *seen)
{
    const char *fault = NULL;
    if (!is_floating(x->dtype))
        return fail(WK_ERROR_DTYPE, "parameter %" PRId64 " is %s, and must be floating", index,
                    wk_dtype_name(x->dtype));
    if (!wk_is_leaf(x))
        fault = "is the result of a recorded op, not a leaf";
    else if (map_get(seen, (uintptr_t)x))
        fault = "is already in the optimizer";
    for (int d = 0; !fault && d < x->rank; d++) {
        if (x->sizes[d] > 1 && x->strides[d] == 0)
            fault = "has several elements that share memory";
    }
    return !fault || fail(WK_ERROR_ARGUMENT, "parameter %" PRId64 " %s", index, fault);
}

static bool check_parameters(const wk_optimizer *optimizer, wk_tensors parameters)
{
    map seen = {0};
    bool ok = check_tensor_list(parameters, "parameter", false);
    for (size_t i = 0; ok && i < optimizer->slots.count; i++) {
        wk_tensor *x = optimizer->slots.items[i].parameter;
        ok = map_put(&seen, (uintptr_t)x, x);
    }
    for (int64_t i = 0; ok && i < parameters.count; i++) {
        wk_tensor *x = parameters.items[i];
        ok = check_parameter(x, i, &seen) && map_put(&seen, (uintptr_t)x, x);
    }
    map_free(&seen);
    return ok;
}

static param_group *search_group(const wk_optimizer *optimizer, const char *name)
{
    for (size_t i = 0; i < optimizer->groups.count; i++) {
        if (strcmp(optimizer->groups.items[i].name, name) == 0)
            return &optimizer->groups.items[i];
    }
    return NULL;
}

/* The first for NULL. */
static param_group *find_group(const wk_optimizer *optimizer, const char *name)
{
    param_group *group = name ? search_group(optimizer, name) : optimizer->groups.items;
    return group ? group : fail_null(WK_ERROR_ARGUMENT, "there is no group \"%s\"", name);
}

static bool check_new_group(const wk_optimizer *optimizer, const char *name)
{
    if (search_group(optimizer, name))
        return fail(WK_ERROR_ARGUMENT, "there is already a group \"%s\"", name);
    if (optimizer->kind->update_together && optimizer->groups.count > 0)
        return fail(WK_ERROR_ARGUMENT, "%s has only one group", optimizer->kind->name);
    return optimizer_check_idle(optimizer);
}

wk_status wk_add_param_group(wk_optimizer *optimizer, const char *name, wk_tensors parameters)
{
    API_CALL;
    if (!READY(optimizer, name) || !check_new_group(optimizer, name) ||
        !check_parameters(optimizer, parameters) ||
        !memory_reserve(&optimizer->slots.items, &optimizer->slots.capacity,
                        optimizer->slots.count + (size_t)parameters.count, sizeof(param_slot)))
        return wk_error();
    param_group group = {.name = memory_copy_text(name), .initial_lr = NAN};
    memcpy(group.options, optimizer->defaults, sizeof group.options);
    if (!group.name || !LIST_PUSH(&optimizer->groups, group)) {
        memory_free(group.name);
        return wk_error();
    }
    for (int64_t i = 0; i < parameters.count; i++)
        optimizer->slots.items[optimizer->slots.count++] = (param_slot){
            .parameter = retain(parameters.items[i]), .group = optimizer->groups.count - 1};
    return WK_OK;
}

int64_t wk_param_group_count(const wk_optimizer *optimizer)
{
    API_CALL;
    return PRESENT(optimizer) ? (int64_t)optimizer->groups.count : -1;
}

const char *wk_param_group_name(const wk_optimizer *optimizer, int64_t index)
{
    API_CALL;
    int64_t count = wk_param_group_count(optimizer);
    if (index < 0 || index >= count)
        return fail_null(WK_ERROR_INDEX, "there is no group %" PRId64 " among %" PRId64, index,
                         count);
    return optimizer->groups.items[index].name;
}

wk_tensors wk_optimizer_parameters(const wk_optimizer *optimizer, const char *group)
{
    API_CALL;
    const param_group *wanted = PRESENT(optimizer) ? find_group(optimizer, group) : NULL;
    wk_tensor **items = wanted ? scope_allocate(optimizer->slots.count, sizeof *items) : NULL;
    int64_t count = 0;
    for (size_t i = 0; items && i < optimizer->slots.count; i++) {
        const param_slot *slot = &optimizer->slots.items[i];
        if (group && &optimizer->groups.items[slot->group] != wanted)
            continue;
        items[count] = wk_share(slot->parameter);
        if (!items[count++])
            return (wk_tensors){0};
    }
    return (wk_tensors){items, count};
}

int optimizer_find_option(const wk_optimizer *optimizer, const char *name)
{
    for (int i = 0; optimizer->kind->options[i].name; i++) {
        if (strcmp(optimizer->kind->options[i].name, name) == 0)
            return i;
    }
    return -1;
}

static int require_option(const wk_optimizer *optimizer, const char *name)
{
    int index = optimizer_find_option(optimizer, name);
    if (index < 0)
        record_error(WK_ERROR_ARGUMENT, "%s has no option \"%s\"", optimizer->kind->name, name);
    return index;
}

bool optimizer_check_value(const wk_optimizer *optimizer, const param_group *group, int option,
                           double value)
{
    for (size_t i = 0; i < (group ? 1 : optimizer->groups.count); i++) {
        param_group trial = group ? *group : optimizer->groups.items[i];
        trial.options[option] = value;
        if (!optimizer_check_options(optimizer->kind, trial.options))
            return false;
    }
    return true;
}

wk_status wk_set_option(wk_optimizer *optimizer, const char *group, const char *option,
                        double value)
{
    API_CALL;
    int index = READY(optimizer, option) ? require_option(optimizer, option) : -1;
    param_group *first = index >= 0 ? find_group(optimizer, group) : NULL;
    if (!first || !optimizer_check_value(optimizer, group ? first : NULL, index, value))
        return wk_error();
    for (size_t i = 0; i < (group ? 1 : optimizer->groups.count); i++)
        first[i].options[index] = first[i].loaded_options[index] = value;
    optimizer->lacks_rates &= index != OPTION_LR;
    return WK_OK;
}

double wk_get_option(const wk_optimizer *optimizer, const char *group, const char *option)
{
    API_CALL;
    int index = PRESENT(optimizer, option) ? require_option(optimizer, option) : -1;
    const param_group *found = index >= 0 ? find_group(optimizer, group) : NULL;
    return found ? found->options[index] : NAN;
}
