#include "libtensor/base/list.h"

#include <inttypes.h>
#include <string.h>

#include "libtensor/base/scope.h"

bool check_list(const void *items, int64_t count, const char *what)
{
    if (count < 0)
        return fail(WK_ERROR_ARGUMENT, "a list cannot have %" PRId64 " %s", count, what);
    return items || count == 0 || fail(WK_ERROR_ARGUMENT, "the list of %s is NULL", what);
}

void *copy_list(const void *items, size_t count, size_t item_size)
{
    /* As a handle it is not reused at once, so a list that outlives its scope shows dead items. */
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size))
        size = SIZE_MAX;
    void *copy = scope_adopt(handle_allocate(plain_kind, size, NULL));
    return copy && count > 0 ? memcpy(copy, items, size) : copy;
}
