/* Writing a file whole or not at all. Everything that wick saves goes through these functions. */
#ifndef WICK_FILE_H
#define WICK_FILE_H

#include <wick/error.h>

WK_BEGIN_API

typedef struct wk_file wk_file;

/* Starts a temporary file beside `path`, or beside its target if it is a link. A handle that is
 * released without wk_file_commit removes that, and leaves `path` as it was. A device or a pipe
 * cannot be replaced, and is written directly. */
wk_file *wk_file_create(const char *path);

/* Appends `size` bytes. After a failure the file can no longer be committed. */
wk_status wk_file_write(wk_file *file, const void *bytes, size_t size);

/* Syncs the file and renames it to its path. A file that it replaces passes on its mode and ACL,
 * and its owner and group where the process may set them. Where the group changes, that and all
 * others get only the rights that both had. */
wk_status wk_file_commit(wk_file *file);

/* Removes the temporary files of all threads, whose commits then fail. It is safe in a signal
 * handler: call it there before the signal ends the process. */
void wk_file_discard_all(void);

WK_END_API

#endif
