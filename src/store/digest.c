#include "store/digest.h"

#include <endian.h>
#include <gnutls/crypto.h>
#include <stdlib.h>

#include "store/records.h"

struct summing {
    uint64_t sum;
    struct buffer bytes, scratch;
};

static void add_record(void *ctx, const struct record_kind *kind, const void *record, size_t size)
{
    struct summing *summing = ctx;
    const struct fabric_port *port = record;
    /* A port that was forgotten must count as one that was never read. */
    if (kind->id == RECORD_PORT && (port->info.state | port->guid | port->peer_guid) == 0) {
        return;
    }
    summing->bytes.size = 0;
    buffer_put_number(&summing->bytes, kind->id);
    for (size_t i = 0; i < kind->n_columns; i++) {
        if (kind->columns[i].type != COLUMN_SHOWN) {
            struct value value = column_get(&kind->columns[i], record, size, &summing->scratch);
            /* A later column counts only once it is used, so no format changes a digest. */
            if (kind->columns[i].since != 0) {
                if (value.number + value.size == 0) {
                    continue;
                }
                buffer_put_number(&summing->bytes, i);
            }
            buffer_put_number(&summing->bytes, value.number + value.size);
            buffer_put(&summing->bytes, value.bytes, value.size);
        }
    }
    uint64_t hash[4];
    if (gnutls_hash_fast(GNUTLS_DIG_SHA256, summing->bytes.bytes, summing->bytes.size, hash) != 0) {
        abort();
    }
    summing->sum += le64toh(hash[0]);
}

/* Of the records that 'to' has and 'from' has not. */
static uint64_t sum_gains(const struct fabric *from, const struct fabric *to)
{
    struct summing summing = {0};
    records_diff(from, to, &(struct record_sink){&summing, STORE_FORMAT, false, add_record, NULL});
    buffer_close(&summing.bytes);
    buffer_close(&summing.scratch);
    return summing.sum;
}

uint64_t digest_update(uint64_t digest, const struct fabric *old, const struct fabric *new)
{
    return digest + sum_gains(old, new) - sum_gains(new, old);
}
