#include "base/bytes.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>

json_t *api_pack_bytes(const struct buffer *bytes)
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

bool api_unpack_bytes(const json_t *value, struct buffer *bytes)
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
