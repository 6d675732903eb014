#include "base/json.h"

#include <gnutls/gnutls.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

json_t *json_of_bytes(const struct buffer *bytes)
{
    gnutls_datum_t text = {0};
    if (bytes->size == 0) {
        return json_string("");
    }
    if (gnutls_base64_encode2(&(gnutls_datum_t){bytes->bytes, bytes->size}, &text) != 0) {
        abort(); /* Out of memory: see base/util.h. */
    }
    json_t *value = json_stringn_nocheck((const char *)text.data, text.size);
    gnutls_free(text.data);
    return value;
}

bool json_take_bytes(const json_t *value, struct buffer *bytes)
{
    gnutls_datum_t text = {(unsigned char *)json_string_value(value), json_string_length(value)};
    gnutls_datum_t plain = {0};
    if (text.size == 0) {
        return json_is_string(value);
    }
    if (gnutls_base64_decode2(&text, &plain) != 0) {
        return false;
    }
    buffer_put(bytes, plain.data, plain.size);
    gnutls_free(plain.data);
    return true;
}

json_t *json_of_guid(uint64_t guid)
{
    char text[24];
    return guid != 0 ? json_stringn_nocheck(text, snprintf(text, sizeof(text), GUID_FMT, guid))
                     : json_null();
}

uint64_t json_guid_at(const json_t *object, const char *key)
{
    uint64_t guid = 0;
    text_to_number(json_text_at(object, key), UINT64_MAX, &guid);
    return guid;
}

json_t *json_of_plain(const char *text)
{
    char *plain = xstrdup(text);
    text_make_plain(plain);
    json_t *value = json_string(plain);
    free(plain);
    return value;
}

static int put_text(const char *text, size_t size, void *out)
{
    buffer_put(out, text, size);
    return 0;
}

static bool needs_no_escape(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\') {
            return false;
        }
    }
    return true;
}

/* Listings write millions of small values, and jansson sets up a hash table for each call. */
void json_put(struct buffer *out, const json_t *value)
{
    const char *text = json_string_value(value);
    char digits[24];
    if (text != NULL && needs_no_escape(text, json_string_length(value))) {
        buffer_put(out, "\"", 1);
        buffer_put(out, text, json_string_length(value));
        buffer_put(out, "\"", 1);
    } else if (json_is_integer(value)) {
        buffer_put(out, digits,
                   snprintf(digits, sizeof(digits), "%lld", json_integer_value(value)));
    } else if (json_is_null(value)) {
        buffer_put(out, "null", strlen("null"));
    } else {
        json_dump_callback(value, put_text, out,
                           JSON_COMPACT | JSON_ENCODE_ANY | JSON_ENSURE_ASCII |
                               JSON_REAL_PRECISION(12));
    }
}

json_t *json_of_text(const struct buffer *text)
{
    return json_loadb((const char *)text->bytes, text->size, JSON_DECODE_ANY, NULL);
}

json_t *json_of_ms(uint64_t us)
{
    uint64_t tenths = (us + 50) / 100;
    return json_real((double)tenths / 10);
}

json_t *json_of_hex(const uint8_t *bytes, size_t size)
{
    static const char digits[] = "0123456789abcdef";
    char *text = xmalloc(2 * size + 1);
    for (size_t i = 0; i < size; i++) {
        text[2 * i] = digits[bytes[i] >> 4];
        text[2 * i + 1] = digits[bytes[i] & 0xF];
    }
    json_t *hex = json_stringn_nocheck(text, 2 * size);
    free(text);
    return hex;
}
