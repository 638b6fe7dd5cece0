#ifndef LIBTENSOR_OS_PAGES_H
#define LIBTENSOR_OS_PAGES_H

#include <stddef.h>

/* Asks for large pages beneath memory that has not been touched yet. The system may ignore that. */
void prefer_large_pages(void *memory, size_t size);

#endif
