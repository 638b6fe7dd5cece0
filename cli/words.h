/* Texts and messages. A returned text belongs to the current scope. It is never NULL: if memory
 * runs out it is "", and an error is pending. */
#ifndef CLI_WORDS_H
#define CLI_WORDS_H

#include <stdio.h>
#include <stdlib.h>
#include <wick/wick.h>

static inline bool ok(void)
{
    return wk_error() == WK_OK;
}

/* Records an error, unless one is pending, and returns false. The program exits with status 1. */
#define reject(...) wk_fail(WK_ERROR_ARGUMENT, __VA_ARGS__)

/* The same for wrong usage, which gives status 2. */
#define misuse(...) wk_fail(STATUS_MISUSE, __VA_ARGS__)
#define STATUS_MISUSE WK_ERROR_USER

/* Puts `before` and `after` around the message of the pending error. Returns false. */
bool explain_failure(const char *before, const char *after);

/* cures.c: a message of the library, with its cures for C programs put as the command line's. */
const char *with_own_cures(const char *message);

/* Prints a line on stderr. */
WK_PRINTF_LIKE(1, 2) void note(const char *pattern, ...);

WK_PRINTF_LIKE(1, 2) const char *format(const char *pattern, ...);

/* `list` with a comma, unless it is NULL or empty, and then `item`. */
const char *listed(const char *list, const char *item);

bool same_text(const char *a, const char *b);
bool ends_with(const char *text, const char *ending);

/* Whether `word` is among `words`, which are separated by bars. */
bool is_one_of(const char *word, const char *words);

/* Splits "name=value" at the last `=`. Without one, the name is NULL. */
typedef struct assignment {
    const char *name, *value;
} assignment;
assignment split_assignment(const char *text);

/* A name that cannot drive a terminal: control characters and invalid UTF-8 are written as \xNN. */
const char *printable(const char *text);

/* A shape as "[2, 3]". */
const char *dims_text(wk_dims dims);

#endif
