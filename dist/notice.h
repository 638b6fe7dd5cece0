/* An error that ranks can share without knowing who has it. Each word holds a priority above one
 * byte, so an MPI_MAX over the words gives all ranks the most urgent notice, whole. */
#ifndef DIST_NOTICE_H
#define DIST_NOTICE_H

#include <stdint.h>
#include <wick/error.h>

enum {
    NOTICE_LENGTH = 1000
};

/* All zeros say nothing. */
typedef struct notice {
    int64_t words[NOTICE_LENGTH]; /* the status, then the text */
} notice;

/* `priority` is positive, and no two ranks give the same. */
void write_notice(notice *self, int64_t priority, wk_status status, const char *format, ...)
    WK_PRINTF_LIKE(4, 5);

bool notice_is_blank(const notice *self);

/* Records it as this thread's error, and returns false. */
bool fail_with_notice(const notice *self);

#endif
