#ifndef GPT_TEXT_FILE_H
#define GPT_TEXT_FILE_H

#include <stdbool.h>

/* A whole file as a string of the current scope, or NULL with an error. */
char *read_text(const char *path);

/* The same for a file in a folder. */
char *read_text_in(const char *folder, const char *name);

bool has_file(const char *folder, const char *name);

#endif
