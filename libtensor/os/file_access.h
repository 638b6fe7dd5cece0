/* Who may use a file. */
#ifndef LIBTENSOR_OS_FILE_ACCESS_H
#define LIBTENSOR_OS_FILE_ACCESS_H

#include <stdbool.h>
#include <sys/stat.h>

/* Gives a new file, which is so far open to its owner alone, the owner, group, mode and ACL of the
 * file at `path`. Where it cannot, it lets fewer people in, and at no moment more. */
void copy_access(int descriptor, const char *path, const struct stat *status);

/* Whether `path` is surely a regular file that lets nobody in whom `other` keeps out. */
bool is_as_private(const char *path, const struct stat *status, const char *other);

#endif
