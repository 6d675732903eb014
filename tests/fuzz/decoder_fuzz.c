/* Any bytes as a MAD: the printer's output is plain, and masking a packet first changes nothing. */
#include <assert.h>

#include "fuzz.h"
#include "mad/filter.h"
#include "mad/print.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct mad_packet packet = {.bytes = data, .size = size};
    struct buffer text = {0}, masked_text = {0};
    mad_print_full(&text, &packet);
    for (size_t i = 0; i < text.size; i++) {
        assert(text.bytes[i] == '\n' || (text.bytes[i] >= ' ' && text.bytes[i] <= '~'));
    }
    mad_filter_passes(&(struct mad_filter){.guid = 1}, &packet, NULL);

    uint8_t *masked = xmemdup(data, size);
    mad_mask_keys(masked, size);
    packet.bytes = masked;
    mad_print_full(&masked_text, &packet);
    assert(text.size == masked_text.size && memcmp(text.bytes, masked_text.bytes, text.size) == 0);

    free(masked);
    buffer_close(&text);
    buffer_close(&masked_text);
    return 0;
}
