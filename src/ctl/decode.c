/* qsmctl decode: explains the packets in a capture file, or in hex. It needs no daemon. */
#include <errno.h>
#include <unistd.h>

#include "ctl/hex.h"
#include "ctl/packets.h"

enum { MAX_HEX_TEXT = 64 << 20, READ_SIZE = 64 << 10, MAGIC_SIZE = 4 };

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
    for (size_t size = READ_SIZE; size == READ_SIZE && text.size <= MAX_HEX_TEXT;) {
        size = fread(buffer_extend(&text, READ_SIZE), 1, READ_SIZE, file);
        text.size -= READ_SIZE - size;
    }
    int rc;
    if (ferror(file)) {
        rc = error_set(error, -EIO, "%s", strerror(errno));
    } else if (text.size > MAX_HEX_TEXT) {
        rc = error_set(error, -EFBIG, "this is no capture file, and hex is limited to %d MiB",
                       MAX_HEX_TEXT >> 20);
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

static int decode_words(struct decoding *decoding, int count, char **words, struct error *error)
{
    struct buffer text = {0};
    for (int i = 0; i < count; i++) {
        buffer_put(&text, words[i], strlen(words[i]));
        buffer_put(&text, " ", 1);
    }
    int rc = hex_read((const char *)text.bytes, text.size, show_bytes, decoding, error);
    buffer_close(&text);
    return rc;
}

static int decode(const struct ctl *ctl, struct decoding *decoding, int count, char **words)
{
    struct error error;
    const char *source = "the arguments";
    int rc;
    if (count > 0 && is_hex_word(words[0])) {
        rc = decode_words(decoding, count, words, &error);
    } else if (count > 1) {
        return ctl_bad_usage(ctl, "decode takes one file");
    } else {
        bool piped = count == 0 || strcmp(words[0], "-") == 0;
        source = piped ? "standard input" : words[0];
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

static int run(const struct ctl *ctl, int argc, char **argv)
{
    static const struct option options[] = {PACKETS_FILTER_OPTIONS,
                                            {"brief", no_argument, NULL, 'b'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    struct decoding decoding = {0};
    for (int option; (option = ctl_next_option(ctl, argc, argv, options)) != -1;) {
        if (option == 'b') {
            decoding.brief = true;
        } else if (option == 'j') {
            decoding.as_json = true;
        } else if (packets_take_option(ctl, option, &decoding.filter, NULL) != CTL_OK) {
            return CTL_BAD_USAGE;
        }
    }
    return decode(ctl, &decoding, argc - optind, argv + optind);
}

const struct ctl_command ctl_decode = {
    .name = "decode",
    .arguments = "[OPTION...] [FILE | HEX]",
    .summary = "Explain the packets in a capture file, or in hex",
    .details = "Without FILE or HEX, it reads standard input.\n\n" PACKETS_FILTER_HELP
               "  --brief           Show one line for each packet\n"
               "  --json            Print a line of JSON for each packet\n",
    .run = run,
};
