#include <dlpack/dlpack.h>

#include "tests/support/test.h"

static void count_call(void *count)
{
    ++*(int *)count;
}

TEST(a_blob_shares_the_hosts_memory_until_its_last_view_goes)
{
    float values[] = {1, 2, 3, 4, 5, 6};
    int freed = 0;
    wk_scope *scope = wk_scope_open();
    wk_tensor *x = wk_from_blob(
        values, WK_FLOAT32, WK_DIMS(2, 2),
        WK_OPTS(wk_blob_opts, .strides = WK_DIMS(1, 4), .destroy = count_call, .user = &freed));
    ASSERT_VALUES(x, 1, 5, 2, 6);
    wk_tensor *row = wk_keep(wk_select(x, 0, 1));
    wk_scope_close(scope);
    wk_drop(wk_fill_(row, 9));
    ck_assert(values[0] == 1 && values[1] == 9 && values[5] == 9);
    ck_assert_int_eq(freed, 0);
    wk_release(row);
    ck_assert_int_eq(freed, 1);
}

TEST(a_refused_blob_is_destroyed)
{
    double values[2] = {0};
    int freed = 0;
    wk_blob_opts opts = *WK_OPTS(wk_blob_opts, .destroy = count_call, .user = &freed);
    wk_from_blob((char *)values + 1, WK_FLOAT32, WK_DIMS(2), &opts);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "is not aligned for float32");
    opts.strides = WK_DIMS(-1);
    wk_from_blob(values, WK_FLOAT32, WK_DIMS(2), &opts);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "[-1] is negative");
    ck_assert_int_eq(freed, 2);
    ASSERT_VALUES(wk_sum(wk_from_blob(NULL, WK_FLOAT32, WK_DIMS(0), NULL), WK_NO_DIMS, false), 0);
}

static void count_deletion(DLManagedTensor *managed)
{
    count_call(managed->manager_ctx);
}

TEST(dlpack_offsets_are_followed_and_refused_tensors_deleted)
{
    int16_t values[] = {1, 2, 3};
    int64_t shape[] = {2};
    int deleted = 0;
    DLManagedTensor managed = {
        {values, {kDLCPU, 0}, 1, {kDLInt, 16, 1}, shape, NULL, 2}, &deleted, count_deletion};
    wk_tensor *x = wk_from_dlpack(&managed);
    ASSERT_VALUES(x, 2, 3);
    wk_drop(x);
    managed.dl_tensor.dtype.code = kDLComplex;
    wk_from_dlpack(&managed);
    ASSERT_ERROR(WK_ERROR_DTYPE, "code 5 with 16 bits");
    managed.dl_tensor.device.device_type = kDLCUDA;
    wk_from_dlpack(&managed);
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "not the CPU");
    ck_assert_int_eq(deleted, 3);
}

static void lend_and_borrow(void *x)
{
    struct DLManagedTensor *managed = wk_to_dlpack(wk_clone(x));
    if (managed)
        wk_from_dlpack(managed);
}

TEST(dlpack_leaks_nothing_when_memory_runs_out)
{
    ck_assert_int_gt(fail_each_allocation(lend_and_borrow, FLOATS(WK_DIMS(2), 1, 2)), 0);
}
