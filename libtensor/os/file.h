/* The steps of wick/file.h, for files that are written together. */
#ifndef LIBTENSOR_OS_FILE_H
#define LIBTENSOR_OS_FILE_H

#include <wick/file.h>

/* The path that the file will have, with links followed. */
const char *file_target(const wk_file *file);

/* The length of the part of `path` that names its folder, with the last slash. */
int folder_length(const char *path);

/* Starts a file in the folder of `other`, which nobody may read who may not read that one. It will
 * replace whatever has that name, a link too. */
wk_file *file_create_beside(const wk_file *other, const char *name);

/* Whether that would replace a file that may have readers whom `other` keeps out. */
bool file_would_shut_out(const wk_file *other, const char *name);

/* The two halves of wk_file_commit. The first syncs and closes, and the second renames. */
bool file_finish(wk_file *file);
bool file_publish(wk_file *file);

#endif
