/* The library's one lock, for the little that all threads share and atomics cannot guard. Its
 * holder allocates nothing and calls no code of the user's. A fork waits for it, so no child finds
 * it held.
 */
#ifndef LIBTENSOR_OS_LOCK_H
#define LIBTENSOR_OS_LOCK_H

void lock_library(void);
void unlock_library(void);

#endif
