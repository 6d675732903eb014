/* Reading and making the JSON that the daemon's answers share. What is missing reads as nothing. */
#ifndef QSM_BASE_JSON_H
#define QSM_BASE_JSON_H

#include <jansson.h>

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

static inline bool json_true_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

/* Zero becomes null. */
static inline json_t *json_of_guid(uint64_t guid)
{
    return guid != 0 ? json_sprintf(GUID_FMT, guid) : json_null();
}

#endif
