#include "base/error.h"

#include <errno.h>

#include "base/text.h"

void error_format(struct error *error, const char *format, ...)
{
    int saved = errno;
    TEXT_FORMAT(error->text, format);
    errno = saved;
}
