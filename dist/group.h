#ifndef DIST_GROUP_H
#define DIST_GROUP_H

#include <wick/distributed.h>

struct wk_process_group {
    MPI_Comm communicator;
    int rank, size;
};

/* Whether an MPI call succeeded; an error with MPI's own text if not. */
bool mpi_succeeded(int code);

/* Whether MPI has started and not yet ended; an error if not. */
bool mpi_is_running(void);

#endif
