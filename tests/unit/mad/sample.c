#include "sample.h"

#include "mad/print.h"

void sample_init(struct sample *sample, size_t size, const char *hex)
{
    *sample = (struct sample){.packet = {.bytes = sample->bytes, .size = size}};
    for (size_t at = 0; *hex != '\0';) {
        if (*hex == ' ') {
            hex++;
        } else if (*hex == '@') {
            at = strtoul(hex + 1, (char **)&hex, 10);
        } else {
            sample->bytes[at++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
            hex += 2;
        }
    }
}

char *sample_print(const struct mad_packet *packet, bool full)
{
    struct buffer text = {0};
    (full ? mad_print_full : mad_print_line)(&text, packet);
    buffer_put(&text, "", 1);
    size_t kept = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.bytes[i] != ' ' || text.bytes[i + 1] != ' ') {
            text.bytes[kept++] = text.bytes[i];
        }
    }
    return (char *)text.bytes;
}
