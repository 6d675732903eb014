/* The contents of files on the control socket. They need not be UTF-8, so they travel as base64. */
#ifndef QSM_BASE_BYTES_H
#define QSM_BASE_BYTES_H

#include <jansson.h>

#include "base/buffer.h"

json_t *api_pack_bytes(const struct buffer *bytes);
/* Appends to 'bytes'. Returns false if 'value' is not what api_pack_bytes() makes. */
bool api_unpack_bytes(const json_t *value, struct buffer *bytes);

#endif
