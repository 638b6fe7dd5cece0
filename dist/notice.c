#include "dist/notice.h"

#include <stdarg.h>
#include <stdio.h>

void write_notice(notice *self, int64_t priority, wk_status status, const char *format, ...)
{
    char bytes[NOTICE_LENGTH] = {(char)status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(bytes + 1, sizeof bytes - 1, format, arguments);
    va_end(arguments);
    for (int i = 0; i < NOTICE_LENGTH; i++)
        self->words[i] = priority << 8 | (unsigned char)bytes[i];
}

bool notice_is_blank(const notice *self)
{
    return self->words[0] == 0;
}

bool fail_with_notice(const notice *self)
{
    char bytes[NOTICE_LENGTH];
    for (int i = 0; i < NOTICE_LENGTH; i++)
        bytes[i] = (char)(self->words[i] & 0xFF);
    return wk_fail((wk_status)bytes[0], "%s", bytes + 1);
}
