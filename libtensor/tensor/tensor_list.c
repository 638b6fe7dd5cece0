
#include "libtensor/base/list.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

wk_tensors wk_tensor_list(wk_tensor *const *items, int64_t count)
{
    API_CALL;
    if (failed() || !check_list(items, count, "tensors") || count == 0 ||
        !check_tensor_list((wk_tensors){items, count}, "tensor", true))
        return (wk_tensors){0};
    wk_tensor **copy = copy_list(items, (size_t)count, sizeof(wk_tensor *));
    return (wk_tensors){copy, copy ? count : 0};
}

wk_tensor *wk_tensor_at(wk_tensors list, int64_t index)
{
    API_CALL;
    if (!list.items || index < 0 || index >= list.count)
        return fail_null(WK_ERROR_INDEX, "there is no item %" PRId64 " in a list of %" PRId64,
                         index, list.count);
    wk_tensor *item = list.items[index];
    return item && CHECK_HANDLE(item, tensor_kind, "item %" PRId64, index) ? wk_share(item) : NULL;
}

bool check_tensor_list(wk_tensors list, const char *role, bool may_hold_null)
{
    if (list.count < 0 || list.count > INT32_MAX || (list.count > 0 && !list.items))
        return fail(WK_ERROR_ARGUMENT, "the list for each %s is invalid", role);
    for (int64_t i = 0; i < list.count; i++) {
        if ((list.items[i] || !may_hold_null) &&
            !CHECK_HANDLE(list.items[i], tensor_kind, "%s %" PRId64, role, i))
            return false;
    }
    return true;
}

wk_tensors wk_scope_return_tensors(wk_scope *scope, wk_tensors list)
{
    wk_tensors copy = wk_tensor_list(list.items, list.count);
    if (copy.items) {
        wk_escape((void *)copy.items);
        for (int64_t i = 0; i < copy.count; i++)
            wk_escape(wk_share(copy.items[i]));
    }
    wk_scope_close(scope);
    return failed() ? (wk_tensors){0} : copy;
}
