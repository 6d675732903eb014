/* Reading and making JSON. What is missing reads as nothing. */
#ifndef QSM_BASE_JSON_H
#define QSM_BASE_JSON_H

#include <jansson.h>

#include "base/buffer.h"
#include "base/log.h"

static inline const char *json_text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : "";
}

static inline json_int_t json_integer_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline double json_number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool json_true_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* Declares 'item', and its index 'item_at', for each element of the array at 'key'. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define JSON_FOREACH(item, object, key)                                                    \
    for (size_t item##_at = 0; item##_at < json_array_size(json_object_get(object, key));  \
         item##_at++)                                                                      \
        for (const json_t *item = json_array_get(json_object_get(object, key), item##_at); \
             item != NULL; item = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Zero stands for null and for what is no GUID, in both directions. */
json_t *json_of_guid(uint64_t guid);
uint64_t json_guid_at(const json_t *object, const char *key);

/* A text that may hold any bytes, as a plain string. */
json_t *json_of_plain(const char *text);

/* Microseconds as milliseconds, to one place. */
json_t *json_of_ms(uint64_t us);
json_t *json_of_hex(const uint8_t *bytes, size_t size);

/* Bytes need not be UTF-8, so they travel as base64. */
json_t *json_of_bytes(const struct buffer *bytes);
/* Appends to 'bytes'. Returns false if 'value' is not what json_of_bytes() makes. */
bool json_take_bytes(const json_t *value, struct buffer *bytes);

/* Appends 'value' as compact ASCII. */
void json_put(struct buffer *out, const json_t *value);
/* Returns NULL if the text is not JSON. */
json_t *json_of_text(const struct buffer *text);

#endif
