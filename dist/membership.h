/* A rank leaves a group when it releases it, ends MPI or exits. Its farewell may then have to
 * outlive the handle, since releasing one never waits for the other ranks. */
#ifndef DIST_MEMBERSHIP_H
#define DIST_MEMBERSHIP_H

#include "dist/agreement.h"

/* Room for a farewell, or NULL with an error. Unless it goes to join_group, give it to `free`. */
farewell *new_farewell(void);

/* For a group that all ranks have. It takes over the communicator and `ending`. */
void join_group(wk_process_group *group, farewell *ending);

void leave_group(const wk_process_group *group);

bool has_ever_joined_a_group(void);

#endif
