/* Showing text that comes from files, such as names and the error messages that quote them. */
#ifndef WICK_TEXT_H
#define WICK_TEXT_H

#include <wick/base.h>

WK_BEGIN_API

/* Makes `text` one line of UTF-8 that cannot steer a terminal, in place. Each byte becomes '?' that
 * is not valid UTF-8, or is part of a control character, a line separator, a mark that reorders
 * text, U+FFFE or U+FFFF. It does nothing for NULL, and works while an error is pending. */
void wk_mask_controls(char *text);

WK_END_API

#endif
