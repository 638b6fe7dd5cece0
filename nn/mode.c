/* Training and evaluation mode. */
#include "libtensor/dispatch/observer.h"
#include "nn/module.h"

static wk_status set_mode_of_all(wk_module *module, bool training)
{
    wk_scope *scope = wk_scope_open();
    wk_modules all = wk_all_modules(module);
    for (int64_t i = 0; i < all.count; i++)
        wk_set_training(all.items[i], training);
    wk_scope_close(scope);
    return wk_error();
}

wk_status wk_train(wk_module *module)
{
    API_CALL;
    return set_mode_of_all(module, true);
}

wk_status wk_eval(wk_module *module)
{
    API_CALL;
    return set_mode_of_all(module, false);
}

void wk_set_training(wk_module *module, bool training)
{
    API_CALL;
    if (!PRESENT(module))
        return;
    module->training = training;
    module->mode_unset = false;
}

bool wk_is_training(const wk_module *module)
{
    API_CALL;
    if (!PRESENT(module))
        return false;
    note_module_use(module);
    return module->training;
}
