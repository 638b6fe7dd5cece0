#include "data/call.h"

void *data_allocate(size_t count, size_t item_size)
{
    size_t size;
    return wk_handle_new(__builtin_mul_overflow(count, item_size, &size) ? SIZE_MAX : size, NULL);
}

bool check_index(int64_t index, int64_t count, const char *what)
{
    return (index >= 0 && index < count) ||
           fail(WK_ERROR_INDEX, "there is no %s %" PRId64 " among %" PRId64, what, index, count);
}
