#define _DEFAULT_SOURCE // NOLINT(bugprone-reserved-identifier): for madvise
#include "libtensor/os/pages.h"

#include <stdint.h>
#include <sys/mman.h>

void prefer_large_pages(void *memory, size_t size)
{
    const size_t page = (size_t)2 << 20;
    size_t skipped = -(uintptr_t)memory % page;
    if (size >= skipped + page)
        madvise((char *)memory + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
}
