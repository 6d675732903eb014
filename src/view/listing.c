#include "view/listing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

static bool has_value(const json_t *value, const char *wanted)
{
    const char *text = json_string_value(value);
    uint64_t number, own;
    char shown[32];
    if (text != NULL) { /* A GUID may be given without its leading zeros. */
        return strcasecmp(text, wanted) == 0 ||
               (strncmp(text, "0x", 2) == 0 && text_to_number(text, UINT64_MAX, &own) == 0 &&
                text_to_number(wanted, UINT64_MAX, &number) == 0 && own == number);
    }
    if (json_is_integer(value) && text_to_number(wanted, UINT64_MAX, &number) == 0) {
        return number == (uint64_t)json_integer_value(value);
    }
    snprintf(shown, sizeof(shown), "%g", json_number_value(value));
    return json_is_number(value) && strcmp(shown, wanted) == 0;
}

/* A JSON object for each row would cost several times as much as all else. */
struct row_view {
    const struct field *fields;
    json_t *const *values;
};

static const json_t *value_at(struct row_view row, const char *key, size_t length)
{
    for (size_t i = 0; row.fields[i].key != NULL; i++) {
        if (strncmp(row.fields[i].key, key, length) == 0 && row.fields[i].key[length] == '\0') {
            return row.values[i];
        }
    }
    return NULL;
}

static bool is_named(struct row_view row, const char *key, const struct table *named)
{
    const char *text = named != NULL ? json_string_value(value_at(row, key, strlen(key))) : NULL;
    uint64_t guid;
    return text != NULL && text_to_number(text, UINT64_MAX, &guid) == 0 &&
           table_get(named, guid) != NULL;
}

/* The text that a filter looks for in any field, or NULL if it is FIELD=VALUE. */
static const char *text_sought(const char *filter)
{
    return strncmp(filter, "find=", strlen("find=")) == 0 ? filter + strlen("find=")
           : strchr(filter, '=') == NULL                  ? filter
                                                          : NULL;
}

static bool is_address(const char *field)
{
    return strstr(field, "guid") != NULL || strstr(field, "lid") != NULL;
}

static bool has_addresses(const struct field *fields)
{
    while (fields->key != NULL && !is_address(fields->key)) {
        fields++;
    }
    return fields->key != NULL;
}

static bool passes(struct row_view row, const char *whole, const struct table *named)
{
    const char *filter = text_sought(whole);
    uint64_t number;
    if (filter == NULL) {
        size_t length = strcspn(whole, "=");
        return has_value(value_at(row, whole, length), whole + length + 1);
    }
    if (is_named(row, "guid", named) || is_named(row, "peer_guid", named)) {
        return true;
    }
    bool is_number = text_to_number(filter, UINT64_MAX, &number) == 0 && has_addresses(row.fields);
    for (size_t i = 0; row.fields[i].key != NULL; i++) {
        const char *field = row.fields[i].key;
        const json_t *value = row.values[i];
        bool is_prose = strstr(field, "name") != NULL || strcmp(field, "text") == 0;
        bool is_searched = !is_number || (is_prose && strncmp(filter, "0x", 2) == 0);
        if ((is_number && is_address(field) && has_value(value, filter)) ||
            (is_searched && json_is_string(value) &&
             strcasestr(json_string_value(value), filter) != NULL)) {
            return true;
        }
    }
    return false;
}

static void put_row(struct buffer *out, struct row_view row)
{
    for (size_t i = 0; row.fields[i].key != NULL; i++) {
        buffer_put(out, i == 0 ? "{\"" : ",\"", 2);
        buffer_put(out, row.fields[i].key, strlen(row.fields[i].key));
        buffer_put(out, "\":", 2);
        json_put(out, row.values[i] != NULL ? row.values[i] : json_null());
    }
    buffer_put(out, "}", 1);
}

size_t listing_skip(struct listing_run *run, size_t total)
{
    bool is_tail = json_array_size(run->filters) == 0 && run->last != 0 && run->last < total;
    return run->n_skipped = is_tail ? total - run->last : 0;
}

bool listing_sift(const struct listing_run *run, const char *texts)
{
    for (size_t i = 0; i < json_array_size(run->filters); i++) {
        const char *text = text_sought(json_string_value(json_array_get(run->filters, i)));
        if (text != NULL && (strcasestr(texts, text) == NULL || strchr(text, '\t') != NULL)) {
            return false;
        }
    }
    return true;
}

size_t listing_skip_sifted(struct listing_run *run, size_t total)
{
    bool is_tail = run->last != 0 && run->last < total;
    for (size_t i = 0; i < json_array_size(run->filters); i++) {
        is_tail &= text_sought(json_string_value(json_array_get(run->filters, i))) != NULL;
    }
    size_t count = is_tail ? total - run->last : 0;
    run->n_skipped += count;
    return count;
}

void listing_concerns(struct listing_run *run, uint64_t guid)
{
    for (size_t i = 0; i < MIN(json_array_size(run->filters), 64); i++) {
        run->concerned |= (uint64_t)(table_get(run->named[i], guid) != NULL) << i;
    }
}

void listing_add(struct listing_run *run, json_t *const *values)
{
    const struct row_view row = {run->listing->fields, values};
    bool is_wanted = true;
    for (size_t i = 0; is_wanted && i < json_array_size(run->filters); i++) {
        is_wanted = (run->concerned >> i % 64 & 1) ||
                    passes(row, json_string_value(json_array_get(run->filters, i)), run->named[i]);
    }
    run->concerned = 0;
    if (is_wanted && (run->listing->max_rows == 0 || run->count < run->listing->max_rows)) {
        run->starts = xgrow(run->starts, run->count, &run->capacity, sizeof(*run->starts));
        buffer_put(&run->text, ",", run->count > 0);
        run->starts[run->count] = run->text.size;
        put_row(&run->text, row);
    }
    run->count += is_wanted;
    for (size_t i = 0; row.fields[i].key != NULL; i++) {
        json_decref(values[i]);
    }
}

int listing_check(const struct listing *listing, const json_t *filters, struct error *error)
{
    for (size_t i = 0; i < json_array_size(filters); i++) {
        const char *filter = json_string_value(json_array_get(filters, i));
        size_t length = strcspn(filter, "=");
        bool is_known = text_sought(filter) != NULL;
        char known[256] = "";
        for (const struct field *field = listing->fields; field->key != NULL; field++) {
            size_t used = strlen(known);
            is_known |= strlen(field->key) == length && strncmp(field->key, filter, length) == 0;
            snprintf(known + used, sizeof(known) - used, "%s%s", used > 0 ? ", " : "", field->key);
        }
        if (!is_known) {
            return error_set(
                error, -EINVAL,
                "the rows have no field \"%.*s\", only %s; find=TEXT looks for any text",
                (int)MIN(length, 64), filter, known);
        }
    }
    return 0;
}

static struct table *find_named(struct finder *finder, const char *filter)
{
    struct table *named = NULL;
    size_t count;
    struct found_port *ports = finder_match(finder, filter, &count);
    for (size_t i = 0; i < count; i++) {
        table_mark(&named, ports[i].guid);
        table_mark(&named, ports[i].node_guid);
    }
    table_remove(&named, 0);
    free(ports);
    return named;
}

void listing_write(struct listing_run run, struct buffer *out)
{
    size_t n_filters = json_array_size(run.filters);
    run.named = xcalloc(n_filters + 1, sizeof(struct table *));
    for (size_t i = 0; i < n_filters; i++) {
        const char *text = text_sought(json_string_value(json_array_get(run.filters, i)));
        run.named[i] = text != NULL ? find_named(run.finder, text) : NULL;
    }
    run.listing->add_rows(&run);
    size_t kept = run.listing->max_rows != 0 ? MIN(run.count, run.listing->max_rows) : run.count;
    size_t from = run.last != 0 && run.last < kept ? run.starts[kept - run.last] : 0;
    char head[48];
    buffer_put(
        out, head,
        snprintf(head, sizeof(head), "{\"total\":%zu,\"rows\":[", run.n_skipped + run.count));
    if (run.count > 0) {
        buffer_put(out, run.text.bytes + from, run.text.size - from);
    }
    buffer_put(out, "]}", 2);
    for (size_t i = 0; i < n_filters; i++) {
        table_free(run.named[i]);
    }
    free(run.named);
    free(run.starts);
    buffer_close(&run.text);
}

json_t *listing_make(struct listing_run run)
{
    struct buffer text = {0};
    listing_write(run, &text);
    json_t *result = json_of_text(&text);
    buffer_close(&text);
    return result;
}
