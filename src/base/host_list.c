#include "base/host_list.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DIGITS = 9, MAX_BRACKETS = 8 };

/* Where the count stands in one pair of brackets. */
struct counter {
    const char *start, *rest; /* Its first range, and what follows the present one. */
    unsigned long value, last;
    int width;
};

static bool take_number(const char **text, unsigned long *value, int *width)
{
    size_t digits = strspn(*text, "0123456789");
    *value = strtoul(*text, NULL, 10);
    *width = (int)MIN(digits, MAX_DIGITS);
    *text += digits;
    return digits > 0 && digits <= MAX_DIGITS;
}

static bool take_range(struct counter *counter, const char *text)
{
    int width;
    bool is_sound = take_number(&text, &counter->value, &counter->width);
    counter->last = counter->value;
    if (*text == '-') {
        text++;
        is_sound &= take_number(&text, &counter->last, &width);
    }
    counter->rest = text;
    return is_sound && counter->value <= counter->last && (*text == ',' || *text == ']');
}

/* Returns false once it has come round to its first value. */
static bool advance(struct counter *counter)
{
    if (counter->value < counter->last) {
        counter->value++;
        return true;
    }
    bool has_more = *counter->rest == ',';
    take_range(counter, has_more ? counter->rest + 1 : counter->start);
    return has_more;
}

/* One item of the list, up to a comma outside brackets. */
struct pattern {
    const char *start, *end;
    struct counter counters[MAX_BRACKETS];
    size_t n_counters, n_names;
};

static bool read_pattern(const char *text, struct pattern *pattern)
{
    *pattern = (struct pattern){.start = text, .n_names = 1};
    while (*(text += strcspn(text, "[],")) == '[' && pattern->n_counters < MAX_BRACKETS) {
        struct counter *counter = &pattern->counters[pattern->n_counters++];
        size_t count = 0;
        counter->start = text + 1;
        do {
            if (!take_range(counter, text + 1)) {
                return false;
            }
            count = MIN(count + counter->last - counter->value + 1, HOST_LIST_MAX_NAMES + 1);
            text = counter->rest;
        } while (*text == ',');
        text++;
        take_range(counter, counter->start);
        pattern->n_names = MIN((uint64_t)pattern->n_names * count, HOST_LIST_MAX_NAMES + 1);
    }
    pattern->end = text;
    return text > pattern->start && (*text == ',' || *text == '\0');
}

/* A name that is too long is cut short, and then fits nothing. */
static void spell(const struct pattern *pattern, char name[HOST_LIST_MAX_NAME + 1])
{
    const struct counter *counter = pattern->counters;
    size_t size = 0;
    for (const char *at = pattern->start; at < pattern->end && size < HOST_LIST_MAX_NAME; at++) {
        if (*at == '[') {
            size += snprintf(name + size, HOST_LIST_MAX_NAME + 1 - size, "%0*lu", counter->width,
                             counter->value);
            at += strcspn(at, "]");
            counter++;
        } else {
            name[size++] = *at;
        }
    }
    name[MIN(size, HOST_LIST_MAX_NAME)] = '\0';
}

int host_list_expand(const char *list, host_list_fn *take, void *ctx, struct error *error)
{
    size_t total = 0;
    int rc = 0;
    for (const char *text = list; rc == 0 && text != NULL;) {
        struct pattern pattern;
        if (!read_pattern(text, &pattern)) {
            return error_set(error, -EINVAL, "\"%.64s\" is no list of hosts, as gpu[01-16,20] is",
                             list);
        }
        total += pattern.n_names;
        if (total > HOST_LIST_MAX_NAMES) {
            return error_set(error, -EINVAL, "\"%.64s\" lists more than %d hosts", list,
                             HOST_LIST_MAX_NAMES);
        }
        for (size_t n = 0; rc == 0 && n < pattern.n_names; n++) {
            char name[HOST_LIST_MAX_NAME + 1];
            spell(&pattern, name);
            rc = take(ctx, name);
            for (size_t i = pattern.n_counters; i > 0 && !advance(&pattern.counters[i - 1]);) {
                i--;
            }
        }
        text = *pattern.end == ',' ? pattern.end + 1 : NULL;
    }
    return rc;
}
