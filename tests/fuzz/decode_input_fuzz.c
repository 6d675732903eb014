/* Any bytes as what qsmctl decode reads: hex, and the frames of a capture file. */
#include <assert.h>

#include "ctl/hex.h"
#include "fuzz.h"
#include "mad/print.h"
#include "transport/capture.h"

static void print_packet(void *ctx, const uint8_t *bytes, size_t size)
{
    mad_print_line(ctx, &(struct mad_packet){.bytes = bytes, .size = size});
}

/* Wraps the input as the one ERF record of a pcap file, so that it gets past libpcap. */
static void read_as_frame(const uint8_t *data, size_t size, struct buffer *text)
{
    enum { LINK_ERF = 197, VERSION_MAJOR = 2, VERSION_MINOR = 4 };
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        uint32_t unused[2], snap_length, link, time[2], captured, whole;
    } headers = {0xa1b2c3d4, VERSION_MAJOR, VERSION_MINOR, {0}, UINT16_MAX,
                 LINK_ERF,   {0},           size,          size};
    struct buffer file = {0};
    buffer_put(&file, &headers, sizeof(headers));
    buffer_put(&file, data, size);

    struct capture *capture;
    struct captured_packet captured;
    struct error error;
    int rc = capture_open(fmemopen(file.bytes, file.size, "r"), &capture, &error);
    assert(rc == 0);
    while (capture_read(capture, &captured, &error) > 0) {
        assert(captured.packet.size < size);
        mad_print_line(text, &captured.packet);
    }
    capture_free(capture);
    buffer_close(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer text = {0};
    struct error error;
    hex_read((const char *)data, size, print_packet, &text, &error);
    read_as_frame(data, size, &text);
    buffer_close(&text);
    return 0;
}
