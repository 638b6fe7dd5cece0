/* Every collective starts with one small exchange, in which the ranks learn whether any has failed
 * and whether all are making the same call. So all go on or none does, and none is left waiting.
 * Whatever can fail, such as allocating, comes before it. */
#ifndef DIST_AGREEMENT_H
#define DIST_AGREEMENT_H

#include "dist/group.h"
#include "dist/notice.h"

typedef struct call_summary {
    char text[256];  /* its start, for a message */
    uint64_t digest; /* of all that `summarize` added */

    /* A rank that failed may have skipped collectives that the others still call. At the start of
     * a step it joins those, until they reach the step too. */
    bool starts_step;
} call_summary;

void summarize(call_summary *call, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds the dtype and shape. A NULL tensor is an error. */
void summarize_tensor(call_summary *call, const wk_tensor *x);

/* True on all ranks, or false with an error on all. */
bool agree(const wk_process_group *group, const call_summary *call);

/* The same for the members of a group that has no handle yet. */
bool agree_among(const wk_process_group *group, const call_summary *call);

/* One MPI_MAX over these gives all that the ranks need to know. */
typedef struct vote {
    int64_t failed_rank, departed_rank; /* -1 for none */
    int64_t digest, negated_digest;
    int64_t outside_step;
} vote;

/* A rank's last two exchanges in a group. They meet the next agreement of the ranks that stay, or
 * their own farewells, and the group is then over for all. It starts as zeros. */
typedef struct farewell {
    _Atomic bool is_sent;
    bool is_known; /* this rank has had an error, so the notice is no news */
    vote vote;
    notice notice;
    MPI_Request requests[2];
} farewell;

/* Sends the group's farewell, unless that has been done, and does not wait. */
void send_farewell(const wk_process_group *group);

/* Whether it was sent and all ranks have met it. Asking also lets MPI make progress. */
bool farewell_is_answered(farewell *self);

#endif
