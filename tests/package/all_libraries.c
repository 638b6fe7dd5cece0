/* Needs libwick_data with each of its dependencies, and libwick_mpi, to link. */
#include <wick/data.h>
#include <wick/distributed.h>
#include <wick/wick.h>

static bool is_missing(const void *result)
{
    bool missing = !result && wk_error() == WK_ERROR_IO;
    wk_clear_error();
    return missing;
}

int main(void)
{
    wk_set_error_handler(NULL, NULL);
    wk_tensor *sum = wk_all_reduce(wk_full(WK_DIMS(1), 3, NULL), WK_REDUCE_SUM, NULL);
    bool passed = wk_item(sum) == 3 && is_missing(wk_read_csv("absent.csv", NULL)) &&
                  is_missing(wk_read_image("absent.png", NULL)) &&
                  is_missing(wk_read_idx("absent.gz"));
    return passed ? 0 : 1;
}
