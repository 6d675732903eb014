#include "base/text.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <locale.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>
#include <wchar.h>

#include "base/util.h"

/* Returns the length of the character at 'text', or zero if it is not UTF-8 in its shortest form.
 */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    unsigned first = *code = (unsigned char)text[0];
    if (first < 0xC0 || first >= 0xF8) {
        return first < 0x80;
    }
    size_t size = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
    *code &= 0x7FU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((text[i] & 0xC0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (text[i] & 0x3F);
    }
    return *code >= least[size] && *code <= 0x10FFFF ? size : 0;
}

/* The joiners U+200C and U+200D count, as Persian and Indic scripts are spelt with them. */
static bool is_printable(uint32_t code)
{
    static const uint32_t others[][2] = {
        {0x00, 0x1F},       /* Controls. */
        {0x7F, 0x9F},       /* More controls. */
        {0xAD, 0xAD},       /* The soft hyphen. */
        {0x061C, 0x061C},   /* The Arabic letter mark. */
        {0x200B, 0x200B},   /* The space of no width. */
        {0x200E, 0x200F},   /* Marks of direction. */
        {0x2028, 0x202E},   /* Ends of lines, and overrides of direction. */
        {0x2060, 0x206F},   /* Invisible operators, and isolates of direction. */
        {0xD800, 0xDFFF},   /* Surrogates. */
        {0xFEFF, 0xFEFF},   /* The byte-order mark. */
        {0xFFF0, 0xFFFB},   /* Annotations. */
        {0xFFFE, 0xFFFF},   /* Not characters, and not allowed in XML. */
        {0xE0000, 0xE007F}, /* Tags. */
    };
    for (size_t i = 0; i < ARRAY_SIZE(others) && code >= others[i][0]; i++) {
        if (code <= others[i][1]) {
            return false;
        }
    }
    return true;
}

void text_make_plain(char *text)
{
    while (*text != '\0') {
        uint32_t code;
        size_t size = decode(text, &code);
        if (size > 0 && is_printable(code)) {
            text += size;
        } else {
            *text++ = '?';
        }
    }
}

/* What wcwidth() says depends on the locale, and ours is "C". */
static size_t code_width(uint32_t code)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (utf8 == (locale_t)0) {
        return 1;
    }
    locale_t former = uselocale(utf8);
    int width = wcwidth((wchar_t)code);
    uselocale(former);
    freelocale(utf8);
    return width < 0 ? 1 : (size_t)width;
}

size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text != '\0') {
        uint32_t code;
        size_t size = decode(text, &code);
        width += size > 1 ? code_width(code) : 1;
        text += MAX(size, 1);
    }
    return width;
}

size_t text_mark_size(const char *bytes, size_t size)
{
    static const char mark[] = "\uFEFF";
    return size >= strlen(mark) && bytes_equal(bytes, mark, strlen(mark)) ? strlen(mark) : 0;
}

int text_to_number(const char *text, uint64_t max, uint64_t *value)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0 || number > max) {
        return -EINVAL;
    }
    *value = number;
    return 0;
}

struct text_time text_of_time(uint64_t time_s)
{
    struct text_time shown = {"-"};
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)time_s}, &parts) != NULL) {
        strftime(shown.text, sizeof(shown.text), "%FT%TZ", &parts);
    }
    return shown;
}

struct text_gid text_of_gid(const uint8_t *gid)
{
    struct text_gid shown;
    inet_ntop(AF_INET6, gid, shown.text, sizeof(shown.text));
    return shown;
}
