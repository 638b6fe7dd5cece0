#include "optim/entries.h"

#include "libtensor/base/list.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/tensor.h"

void entries_add(entry_list *list, const char *name, wk_tensor *x)
{
    if (!failed() && wk_share(x))
        (void)LIST_PUSH(list, (wk_named_tensor){name, x});
}

void entries_add_number(entry_list *list, const char *name, wk_dtype dtype, double value)
{
    wk_tensor *x = failed() ? NULL : tensor_new(dtype, WK_NO_DIMS);
    if (x)
        store_real(dtype, x->data, value);
    entries_add(list, name, x);
}

wk_named_tensors entries_finish(entry_list *list)
{
    wk_named_tensor *items = failed() ? NULL : copy_list(list->items, list->count, sizeof *items);
    memory_free(list->items);
    return (wk_named_tensors){items, items ? (int64_t)list->count : 0};
}

double entry_number(const wk_named_tensor *entry)
{
    return load_real(entry->tensor->dtype, entry->tensor->data);
}
