#include "policy/comments.h"

#include <stdio.h>

#include "base/text.h"
#include "policy/tenants.h"

/* OpenSM reads lines of up to 1,024 bytes, and a rule's head needs some. */
enum { MAX_COMMENT = 600 };

void comments_close(struct comments *comments)
{
    table_free(comments->above);
    table_free(comments->beside);
}

static void put_comment(struct span comment, struct buffer *lines)
{
    char text[MAX_COMMENT + 1];
    snprintf(text, sizeof(text), "%.*s", (int)MIN(comment.size, MAX_COMMENT), comment.at);
    for (char *tab = text; (tab = strchr(tab, '\t')) != NULL;) {
        *tab = ' ';
    }
    text_make_plain(text);
    comment = span_trim(span_of(text));
    /* Only an export may say where tenants are. */
    if (strncmp(text, TENANTS_BEGIN, strlen(TENANTS_BEGIN)) != 0 &&
        strncmp(text, TENANTS_END, strlen(TENANTS_END)) != 0) {
        policy_print(lines, "%.*s\n", (int)comment.size, comment.at);
    }
}

void comments_collect(struct span text, struct buffer *lines)
{
    const char *end = text.at + text.size;
    for (const char *at = text.at; at < end && (at = memchr(at, '#', end - at)) != NULL;) {
        const char *start = at;
        while (at < end && *at != '\n' && *at != '\r') {
            at++;
        }
        put_comment(span_trim((struct span){start, at - start}), lines);
    }
}

void comments_attach(struct table **table, const char *item, struct buffer *lines)
{
    if (lines->size > 0) {
        memcpy(table_put(table, (uintptr_t)item, row_new(lines->size)), lines->bytes, lines->size);
    }
    lines->size = 0;
}

void comments_end_line(const struct comments *comments, const char *last, struct buffer *out)
{
    const char *comment = table_get(comments->beside, (uintptr_t)last);
    buffer_put(out, comment != NULL ? " " : "\n", 1);
    if (comment != NULL) {
        buffer_put(out, comment, row_size(comment));
    }
}

void comments_print_above(const struct comments *comments, const char *item, const char *indent,
                          struct buffer *out)
{
    const char *lines = table_get(comments->above, (uintptr_t)item);
    for (struct span rest = {lines, lines != NULL ? row_size(lines) : 0}; rest.size > 0;) {
        struct span line = span_take(&rest, '\n');
        policy_print(out, "%s%.*s\n", indent, (int)line.size, line.at);
    }
}

void comments_drop(struct comments *comments, const char *item, const char *text)
{
    const char *comment = table_get(comments->beside, (uintptr_t)item);
    if (comment == NULL) {
        return;
    }
    struct span given = span_trim((struct span){comment + 1, row_size(comment) - 1});
    struct span other = span_trim(span_of(text));
    if (given.size == other.size && bytes_equal(given.at, other.at, given.size)) {
        table_remove(&comments->beside, (uintptr_t)item);
    }
}
