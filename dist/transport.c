#include "dist/transport.h"

/* MPI counts in an int, and takes a temporary buffer as large as a message. */
enum {
    LARGEST_MESSAGE = 1 << 26
};

wk_dtype transport_dtype(wk_dtype dtype)
{
    return dtype == WK_FLOAT16 || dtype == WK_BFLOAT16 ? WK_FLOAT32 : dtype;
}

static MPI_Datatype mpi_type(wk_dtype dtype)
{
    const MPI_Datatype types[] = {
        [WK_BOOL] = MPI_UINT8_T,    [WK_UINT8] = MPI_UINT8_T,   [WK_INT8] = MPI_INT8_T,
        [WK_UINT16] = MPI_UINT16_T, [WK_INT16] = MPI_INT16_T,   [WK_UINT32] = MPI_UINT32_T,
        [WK_INT32] = MPI_INT32_T,   [WK_UINT64] = MPI_UINT64_T, [WK_INT64] = MPI_INT64_T,
        [WK_FLOAT32] = MPI_FLOAT,   [WK_FLOAT64] = MPI_DOUBLE};
    return types[dtype];
}

static int next_length(int64_t left, int64_t item_size)
{
    return (int)(left < LARGEST_MESSAGE / item_size ? left : LARGEST_MESSAGE / item_size);
}

bool reduce_elements(const wk_process_group *group, void *elements, int64_t count, wk_dtype dtype,
                     MPI_Op op)
{
    int64_t size = (int64_t)wk_dtype_size(dtype);
    for (int64_t done = 0; group && done < count; done += next_length(count - done, size)) {
        if (!mpi_succeeded(MPI_Allreduce(MPI_IN_PLACE, (char *)elements + done * size,
                                         next_length(count - done, size), mpi_type(dtype), op,
                                         group->communicator)))
            return false;
    }
    return true;
}

bool broadcast_bytes(const wk_process_group *group, void *bytes, int64_t size, int root)
{
    for (int64_t done = 0; group && done < size; done += next_length(size - done, 1)) {
        if (!mpi_succeeded(MPI_Bcast((char *)bytes + done, next_length(size - done, 1), MPI_BYTE,
                                     root, group->communicator)))
            return false;
    }
    return true;
}

bool gather_bytes(const wk_process_group *group, char *all, int64_t size)
{
    if (group && size <= LARGEST_MESSAGE)
        return mpi_succeeded(MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, all, (int)size, MPI_BYTE,
                                           group->communicator));
    for (int rank = 0; rank < wk_world_size(group); rank++) {
        if (!broadcast_bytes(group, all + rank * size, size, rank))
            return false;
    }
    return true;
}
