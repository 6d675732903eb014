/* qsmctl decode: explains the packets in a capture file, or in hex. It needs no daemon. */
#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "ctl/hex.h"
#include "ctl/packets.h"

enum { MAX_HEX_TEXT = 64 << 20, MAGIC_SIZE = 4 };

struct decoding {
    struct mad_filter filter;
    bool brief, as_json;
    size_t n_packets; /* Shown or not. */
};

static void show(struct decoding *decoding, const struct captured_packet *captured)
{
    decoding->n_packets++;
    /* In another program's capture, the sender is as much a party as the peer. */
    if (mad_filter_passes(&decoding->filter, &captured->packet,
                          &(struct mad_device){.lid = captured->own_lid})) {
        (decoding->as_json ? packets_print_json : packets_print)(captured, 0, !decoding->brief);
    }
}

static void show_bytes(void *ctx, const uint8_t *bytes, size_t size)
{
    show(ctx, &(struct captured_packet){.packet = {.bytes = bytes, .size = size}});
}

/* Closes 'file'. */
static int decode_capture(struct decoding *decoding, FILE *file, struct error *error)
{
    struct capture *capture = NULL;
    struct captured_packet captured;
    int rc = capture_open(file, &capture, error);
    while (rc >= 0 && (rc = capture_read(capture, &captured, error)) > 0) {
        show(decoding, &captured);
    }
    capture_free(capture);
    return rc;
}

/* Closes 'file'. */
static int decode_hex(struct decoding *decoding, FILE *file, struct error *error)
{
    struct buffer text = {0};
    int rc = file_read(file, MAX_HEX_TEXT, &text);
    if (rc == -EFBIG) {
        error_format(error, "this is no capture file, and hex is limited to %d MiB",
                     MAX_HEX_TEXT >> 20);
    } else if (rc < 0) {
        error_format(error, "%s", strerror(-rc));
    } else {
        rc = hex_read((const char *)text.bytes, text.size, show_bytes, decoding, error);
    }
    buffer_close(&text);
    fclose(file);
    return rc;
}

static int decode_file(struct decoding *decoding, FILE *file, struct error *error)
{
    uint8_t start[MAGIC_SIZE] = {0};
    for (size_t size = fread(start, 1, sizeof(start), file); size > 0; size--) {
        ungetc(start[size - 1], file); /* A pipe cannot be rewound. */
    }
    return capture_has_magic(start) ? decode_capture(decoding, file, error)
                                    : decode_hex(decoding, file, error);
}

static bool is_hex_word(const char *word)
{
    return word[0] != '\0' && word[strspn(word, "0123456789abcdefABCDEFxX\\ \t\r\n,:")] == '\0' &&
           access(word, F_OK) < 0;
}

static int decode_words(struct decoding *decoding, const json_t *words, struct error *error)
{
    struct buffer text = {0};
    for (size_t i = 0; i < json_array_size(words); i++) {
        const json_t *word = json_array_get(words, i);
        buffer_put(&text, json_string_value(word), json_string_length(word));
        buffer_put(&text, " ", 1);
    }
    int rc = hex_read((const char *)text.bytes, text.size, show_bytes, decoding, error);
    buffer_close(&text);
    return rc;
}

static int decode(const struct ctl *ctl, struct decoding *decoding)
{
    const json_t *words = json_object_get(ctl->request, "input");
    const char *first = json_string_value(json_array_get(words, 0));
    size_t count = json_array_size(words);
    struct error error;
    const char *source = "the arguments";
    int rc;
    if (count > 0 && is_hex_word(first)) {
        rc = decode_words(decoding, words, &error);
    } else if (count > 1) {
        return ctl_bad_usage(ctl, "decode takes one file");
    } else {
        bool piped = count == 0 || strcmp(first, "-") == 0;
        source = piped ? "standard input" : first;
        if (piped && isatty(STDIN_FILENO)) {
            fputs("qsmctl: paste hex, then press Ctrl-D\n", stderr);
        }
        FILE *file = piped ? fdopen(dup(STDIN_FILENO), "r") : fopen(source, "re");
        if (file == NULL) {
            return ctl_fail("cannot open %s: %s", source, strerror(errno));
        }
        rc = decode_file(decoding, file, &error);
    }
    fflush(stdout);
    if (rc < 0) {
        return ctl_fail("%s: %s", source, error.text);
    }
    return decoding->n_packets > 0 ? CTL_OK : ctl_fail("%s: there is no MAD in it", source);
}

static int run(struct ctl *ctl)
{
    struct decoding decoding = {.brief = ctl_flag(ctl, "brief"), .as_json = ctl->json};
    int status = packets_read_filter(ctl, false, &decoding.filter);
    return status == CTL_OK ? decode(ctl, &decoding) : status;
}

const struct ctl_command decode_ctl[] = {
    {{"decode", "Explain the packets in a capture file, or in hex",
      ARGUMENTS({"input", ARG_PATH, ARG_OPTIONAL_WORDS, "FILE|HEX"}, PACKET_FILTER_ARGUMENTS,
                {"brief", ARG_FLAG, .help = "Show one line for each packet"}),
      .details = "Without FILE or HEX, it reads standard input.\n"},
     run},
    {{0}},
};
