/* Optimizers whose update is the user's function. */
#include <string.h>

#include "libtensor/base/arena.h"
#include "libtensor/base/callback.h"
#include "libtensor/base/list.h"
#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "optim/optimizer.h"

typedef struct custom_kind {
    user_data user;
    optimizer_kind kind;
    wk_update_function update;
    int state_count;
    arena *names;
} custom_kind;

void wk_custom_optimizer_opts_init(wk_custom_optimizer_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_custom_optimizer_opts, opts, size, .lr = 1e-3);
}

static void destroy_kind(void *self)
{
    custom_kind *custom = self;
    USER_CALLBACK;
    free_user_data(custom->user);
    release(custom->names);
}

static void update_custom(wk_optimizer *optimizer, const param_slot *slot, wk_tensor *grad,
                          wk_tensor *const *states)
{
    const custom_kind *custom = optimizer->kind_owner;
    wk_update update = {slot->parameter,
                        grad,
                        {states, custom->state_count},
                        slot->steps + 1,
                        optimizer->groups.items[slot->group].name,
                        optimizer};
    wk_scope *scope = wk_scope_open();
    USER_CALLBACK;
    if (!failed())
        custom->update(&update, custom->user.pointer);
    wk_scope_close(scope);
}

/* `taken` holds the names that state dicts use already, and gains this one. */
static const char *copy_name(custom_kind *custom, const char *name, const char **taken)
{
    if (!name || !*name)
        return fail_null(WK_ERROR_ARGUMENT, "an option or a state has no name");
    for (; *taken; taken++) {
        if (strcmp(*taken, name) == 0)
            return fail_null(WK_ERROR_ARGUMENT, "the name \"%s\" is taken", name);
    }
    *taken = name;
    return arena_format(custom->names, "%s", name);
}

static bool check_count(const void *items, int count, int limit, const char *role)
{
    if (count < 0 || count > limit)
        return fail(WK_ERROR_ARGUMENT, "%d %s are outside the limits of 0 and %d", count, role,
                    limit);
    return check_list(items, count, role);
}

static bool describe_kind(custom_kind *custom, const wk_custom_optimizer_opts *o, double *options)
{
    custom->names = retain(arena_new());
    if (!custom->names || !check_count(o->options, o->option_count, MAX_OPTIONS - 1, "options") ||
        !check_count(o->state_names, o->state_count, MAX_STATES, "states"))
        return false;
    const char *option_names[MAX_OPTIONS + 2] = {"lr", "initial_lr"};
    const char *state_names[MAX_STATES + 4] = {"step", "held", "grad_sum"};
    options[OPTION_LR] = o->lr;
    for (int i = 0; i < o->option_count; i++) {
        custom->kind.options[i + 1].name = copy_name(custom, o->options[i].name, option_names);
        options[i + 1] = o->options[i].value;
    }
    for (int i = 0; i < o->state_count; i++)
        custom->kind.states[i] = copy_name(custom, o->state_names[i], state_names);
    return !failed();
}

wk_optimizer *wk_custom_optimizer(wk_tensors parameters, wk_update_function update, void *user,
                                  wk_destructor destroy, const wk_custom_optimizer_opts *opts)
{
    API_CALL;
    wk_custom_optimizer_opts o = READ_OPTS(wk_custom_optimizer_opts, opts);
    custom_kind *custom = callback_new(!failed() && FUNCTION_PRESENT(update), sizeof *custom,
                                       destroy_kind, (user_data){user, destroy});
    if (!custom)
        return NULL;
    *custom = (custom_kind){
        .kind = {"the optimizer",
                 {{"lr", NOT_NEGATIVE}},
                 .update = update_custom,
                 .update_may_fail = true},
        .update = update,
        .state_count = o.state_count,
        .user = custom->user,
    };
    double options[MAX_OPTIONS];
    wk_optimizer *optimizer = describe_kind(custom, &o, options)
                                  ? optimizer_new(&custom->kind, parameters, options)
                                  : NULL;
    if (optimizer)
        optimizer->kind_owner = retain(custom);
    release(custom);
    return optimizer;
}
