/* The comments of a partition file, each kept with the rule or member that it stands by. */
#ifndef QSM_POLICY_COMMENTS_H
#define QSM_POLICY_COMMENTS_H

#include "fabric/table.h"
#include "policy/scan.h"

/* Starts zeroed. An item is known by where it lay in its source, and the file's end is NULL. */
struct comments {
    struct table *above, *beside;
};

void comments_close(struct comments *comments);

/* Appends the comments in 'text', which holds nothing else, as plain lines. */
void comments_collect(struct span text, struct buffer *lines);
/* Moves 'lines' to an item, in one of the two tables. */
void comments_attach(struct table **table, const char *item, struct buffer *lines);

/* Ends the line whose last item is 'last', which is NULL if no file had it. */
void comments_end_line(const struct comments *comments, const char *last, struct buffer *out);
void comments_print_above(const struct comments *comments, const char *item, const char *indent,
                          struct buffer *out);

/* Drops the comment beside an item if it is just that text. */
void comments_drop(struct comments *comments, const char *item, const char *text);

#endif
