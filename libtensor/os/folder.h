/* Making a folder for files that are about to be written. */
#ifndef LIBTENSOR_OS_FOLDER_H
#define LIBTENSOR_OS_FOLDER_H

#include <stdbool.h>

/* Whether it made the folder. If that exists it is false with no error. */
bool folder_make(const char *path);

/* Removes a folder if it is empty, and records no error. */
void folder_remove(const char *path);

#endif
