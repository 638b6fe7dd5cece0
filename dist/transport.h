/* MPI's collectives on plain memory of any size, once the ranks have agreed. With no group, or
 * nothing to send, they do nothing. */
#ifndef DIST_TRANSPORT_H
#define DIST_TRANSPORT_H

#include "dist/group.h"

/* The dtype in which MPI reduces one of wick's. */
wk_dtype transport_dtype(wk_dtype dtype);

bool reduce_elements(const wk_process_group *group, void *elements, int64_t count, wk_dtype dtype,
                     MPI_Op op);
bool broadcast_bytes(const wk_process_group *group, void *bytes, int64_t size, int root);

/* `all` has `size` bytes for each rank, and this rank's are filled in. */
bool gather_bytes(const wk_process_group *group, char *all, int64_t size);

#endif
