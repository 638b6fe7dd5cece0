#ifndef PLAN_SLOTS_H
#define PLAN_SLOTS_H

#include "plan/program.h"

/* Places the values of the block anew, where that suits two threads and takes little more memory.
 * They have their lifetimes and their places already, and the states have none yet. */
void place_in_slots(plan_program *program);

#endif
