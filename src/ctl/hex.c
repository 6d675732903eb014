#include "ctl/hex.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/lines.h"
#include "mad/print_parts.h"

enum { MAX_REPEATED_TO = 64 << 10 }; /* So that a few lines cannot stand for gigabytes. */
enum { DUMP_ROW = 16, MIN_OFFSET_DIGITS = 4, WORD_DUMP_OFFSET_DIGITS = 7 };

static const char separators[] = " \t,:;-{}[]\"'";

struct hex {
    hex_packet_fn *emit;
    void *ctx;
    struct lines lines;
    struct buffer packet, row;
    bool after_gap;   /* A blank line or a comment came before this line. */
    bool has_offsets; /* This packet is a dump. */
    bool repeats;     /* A "*" stands for more rows like the last. */
};

static void end_packet(struct hex *hex)
{
    if (hex->packet.size > 0) {
        hex->emit(hex->ctx, hex->packet.bytes, hex->packet.size);
    }
    hex->packet.size = 0;
    hex->has_offsets = hex->repeats = false;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789abcdefABCDEF");
}

static const char *skip_prefix(const char *text)
{
    return (text[0] == '0' || text[0] == '\\') && tolower((unsigned char)text[1]) == 'x' ? text + 2
                                                                                         : text;
}

/* The word is not repeated, since it could be part of a key. */
static int refuse(struct hex *hex, const char *cause)
{
    return lines_fail(&hex->lines, "%s", cause);
}

/* Adds one group of digits to the row, and moves '*text' past it. */
static int read_group(struct hex *hex, const char **text)
{
    const char *digits = skip_prefix(*text);
    size_t count = count_digits(digits);
    char after = digits[count];
    if (count == 0 || (after != '\0' && after != '\\' && strchr(separators, after) == NULL)) {
        return refuse(hex, "this is not hex (a comment begins with #)");
    }
    size_t step = count == 1 && digits != *text ? 1 : 2; /* As in 0x1. */
    if (count % step != 0) {
        return refuse(hex, "a group has an odd number of hex digits");
    }
    for (size_t i = 0; i < count; i += step) {
        char pair[3] = {0};
        *buffer_extend(&hex->row, 1) = (uint8_t)strtoul(memcpy(pair, digits + i, step), NULL, 16);
    }
    *text = digits + count;
    return 0;
}

/* A wide gap begins a dump's text column, but for the one in the middle of a row of bytes. */
static bool begins_text_column(const struct hex *hex, const char *text, size_t gap)
{
    bool in_middle =
        gap == 2 && hex->row.size % 8 == 0 && hex->row.size < DUMP_ROW && count_digits(text) == 2;
    return text[0] == '|' || text[0] == '>' || (hex->row.size > 0 && gap >= 2 && !in_middle);
}

static int read_row(struct hex *hex, const char *text)
{
    hex->row.size = 0;
    for (;;) {
        size_t gap = strspn(text, hex->has_offsets ? " \t" : separators);
        text += gap;
        if (text[0] == '\0' || text[0] == '#' ||
            (hex->has_offsets && begins_text_column(hex, text, gap))) {
            return 0;
        }
        if (hex->has_offsets && text[0] == '-') {
            text++; /* Some dumps mark the middle of a row so. */
        }
        int rc = read_group(hex, &text);
        if (rc < 0) {
            return rc;
        }
    }
}

/* Returns what follows the offset that 'text' begins with, or NULL if it begins otherwise. */
static const char *read_offset(const char *text, size_t *offset)
{
    const char *digits = skip_prefix(text), *end = digits + count_digits(digits);
    if (end - digits < MIN_OFFSET_DIGITS || end - digits > 8 || strchr(" \t:", *end) == NULL) {
        return NULL;
    }
    *offset = strtoul(digits, NULL, 16);
    return end + (*end == ':');
}

/* A dump's first row is told from a row of zeros by an offset that is wider than its groups. */
static bool begins_dump(const char *text)
{
    size_t offset = 0;
    const char *rest = read_offset(text, &offset);
    if (rest == NULL || offset != 0) {
        return false;
    }
    size_t group = count_digits(rest + strspn(rest, " \t"));
    return group > 0 && (rest[-1] == ':' || group < count_digits(skip_prefix(text)));
}

static int read_dump_line(struct hex *hex, const char *text)
{
    if (text[0] == '*') {
        hex->repeats = true;
        return 0;
    }
    size_t offset;
    const char *rest = read_offset(text, &offset);
    if (rest == NULL) {
        return refuse(hex, "this line of a dump does not begin with an offset");
    }
    if (count_digits(text) == WORD_DUMP_OFFSET_DIGITS) {
        return refuse(hex, "plain hexdump and od reorder bytes or count in octal: use hexdump -C");
    }
    while (hex->repeats && hex->row.size > 0 && hex->packet.size < offset &&
           offset <= MAX_REPEATED_TO) {
        buffer_put(&hex->packet, hex->row.bytes, hex->row.size);
    }
    hex->repeats = false;
    if (offset != hex->packet.size) {
        return lines_fail(&hex->lines, "its offset is 0x%zx, but 0x%zx bytes came before", offset,
                          hex->packet.size);
    }
    return read_row(hex, rest);
}

/* Whether the row just read is the first of another packet. Nothing marks that in plain hex. */
static bool begins_packet(const struct hex *hex)
{
    const uint8_t *row = hex->row.bytes;
    struct mad_parts parts;
    mad_find_parts(hex->packet.bytes, hex->packet.size, &parts);
    bool may_go_on =
        parts.is_opa || (parts.is_sa && parts.header.rmpp_flags & UMAD_RMPP_FLAG_ACTIVE);
    if (hex->packet.size >= MAD_SIZE && !may_go_on) {
        return true;
    }
    bool like_header = hex->row.size >= 4 && row[1] != 0 && row[3] != 0 &&
                       ((row[0] == UMAD_BASE_VERSION && (row[2] == 1 || row[2] == 2)) ||
                        (row[0] == MAD_OPA_BASE_VERSION && row[2] == MAD_OPA_BASE_VERSION));
    return like_header && (hex->after_gap || hex->row.size >= MAD_SIZE);
}

static int read_line(void *ctx, struct lines *lines, char *text)
{
    struct hex *hex = ctx;
    (void)lines;
    text += strspn(text, " \t");
    if (text[0] == '\0' || text[0] == '#') {
        hex->after_gap = true;
        return 0;
    }
    if ((hex->packet.size == 0 || hex->has_offsets || hex->after_gap) && begins_dump(text)) {
        end_packet(hex);
        hex->has_offsets = true;
    }
    int rc = hex->has_offsets ? read_dump_line(hex, text) : read_row(hex, text);
    if (rc < 0 || hex->repeats) {
        return rc;
    }
    if (!hex->has_offsets && begins_packet(hex)) {
        end_packet(hex);
    }
    buffer_put(&hex->packet, hex->row.bytes, hex->row.size);
    hex->after_gap = false;
    return 0;
}

int hex_read(const char *text, size_t size, hex_packet_fn *packet, void *ctx, struct error *error)
{
    struct hex hex = {.emit = packet, .ctx = ctx};
    if (size == 0) {
        return 0;
    }
    hex.lines = (struct lines){
        .file = fmemopen((char *)text, size, "r"), .error = error, .max_length = 2 * size};
    if (hex.lines.file == NULL) {
        abort(); /* Out of memory: see base/util.h. */
    }
    int rc = lines_read(&hex.lines, read_line, &hex);
    if (rc == 0) {
        end_packet(&hex);
    }
    fclose(hex.lines.file);
    buffer_close(&hex.packet);
    buffer_close(&hex.row);
    return rc;
}
