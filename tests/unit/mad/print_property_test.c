/* What must hold of any packet. Where the keys lie is written out here, apart from the layouts. */
#include "check.h"

#include "base/rng.h"
#include "base/util.h"
#include "mad/print.h"
#include "sample.h"

enum { SEED = 3, RANDOM_PACKETS = 3000 };

#define SMP(attribute) "01 81 01 02 @16 " attribute
#define SA_TABLE(attribute, words) "01 03 02 92 @16 " attribute " @26 01 @44 " words

static const struct secret {
    const char *hex;
    size_t size, offset, length;
} secrets[] = {
    {SMP("0019"), 256, 24, 8},                               /* M_Key. */
    {"01 01 01 01 @16 ff90", 256, 24, 8},                    /* With an unknown attribute. */
    {"07 01 09 02 @16 0015", 256, 64, 8},                    /* With wrong versions. */
    {SMP("0015"), 256, 64, 8},                               /* PortInfo. */
    {SMP("0020"), 256, 72, 8},                               /* SMInfo. */
    {"01 01 01 05 @16 0002 @64 82 000001 0100", 256, 88, 8}, /* Trap 256. */
    {"01 03 02 06 @16 0002 @56 82 000001 0100", 256, 80, 8}, /* Its Report. */
    {"01 03 02 01 @16 0035", 256, 36, 8},                    /* The SA header. */
    {"01 03 02 02 @16 0031", 256, 88, 16},                   /* ServiceRecord. */
    {"01 03 02 01 @16 003b", 256, 56, 16},                   /* ServiceAssociationRecord. */
    {SA_TABLE("0031", "0016"), 408, 264, 16},                /* The second service. */
    {SA_TABLE("0012", "0009"), 272, 204, 8},                 /* The third PortInfoRecord. */
    {SA_TABLE("0012", "0000"), 272, 132, 8},                 /* With no stride given. */
    {SA_TABLE("0012", "0005"), 272, 132, 8},                 /* With a wrong one. */
    {SA_TABLE("0018", "0004"), 120, 100, 8},                 /* The second SMInfoRecord. */
    {SA_TABLE("0012", "0009") " @28 00000002", 256, 76, 8},  /* In a later segment. */
    {"01 03 02 92 @16 0012", 256, 132, 8},                   /* In a table without RMPP. */
    {"01 0a 01 01", 256, 24, 8},                             /* A vendor's key. */
    {"01 21 02 02 @16 0012", 256, 64, 8},                    /* CongestionKeyInfo. */
    {"80 81 80 02 @16 0015", 400, 272, 8},                   /* Omni-Path's PortInfo. */
};

/* Whatever the key, the text and the masked bytes are the same, so neither tells anything of it. */
static void check_secret(struct rng *rng, const struct secret *secret, size_t size)
{
    struct sample samples[2];
    char *texts[2];
    for (size_t i = 0; i < 2; i++) {
        sample_init(&samples[i], size, secret->hex);
        for (size_t j = i * secret->length / 2; j < secret->length; j++) {
            samples[i].bytes[secret->offset + j] = (uint8_t)(1 + rng_below(rng, 255));
        }
        texts[i] = sample_print(&samples[i].packet, true);
        mad_mask_keys(samples[i].bytes, size);
    }
    if (strcmp(texts[0], texts[1]) != 0 || memcmp(samples[0].bytes, samples[1].bytes, size) != 0) {
        fail_msg("seed %d: the key shows in %zu bytes of %s", SEED, size, secret->hex);
    }
    free(texts[0]);
    free(texts[1]);
}

static void no_key_shows_at_any_truncation(void **state)
{
    (void)state;
    struct rng rng = {SEED};
    for (const struct secret *secret = secrets; secret < secrets + ARRAY_SIZE(secrets); secret++) {
        for (size_t size = secret->offset; size <= secret->size; size++) {
            check_secret(&rng, secret, size);
        }
    }
}

static void masking_leaves_the_other_fields_and_zero_keys(void **state)
{
    (void)state;
    struct sample sample, expected;
    sample_init(&sample, 256, SMP("0015") " @64 0000000000000001 fe80 @128 00 01");
    sample_init(&expected, 256, SMP("0015") " @64 2a2a2a2a2a2a2a2a fe80 @128 00 01");
    mad_mask_keys(sample.bytes, 256);
    assert_memory_equal(sample.bytes, expected.bytes, 256);
}

static uint8_t *random_packet(struct rng *rng, size_t size)
{
    static const uint8_t classes[] = {0x01, 0x81, 0x03, 0x03, 0x04, 0x21};
    uint8_t bytes[SAMPLE_MAX];
    for (size_t i = 0; i < sizeof(bytes); i++) {
        bytes[i] = rng_chance(rng, 0.3) ? 0 : (uint8_t)rng_next(rng);
    }
    if (rng_chance(rng, 0.9)) {
        bytes[0] = rng_chance(rng, 0.9) ? 1 : 0x80;
        bytes[1] = classes[rng_below(rng, sizeof(classes))];
        mad_set_bits(bytes, 128, 16, rng_below(rng, 0x3C));
        mad_set_bits(bytes, 200, 8, rng_below(rng, 3));
        mad_set_bits(bytes, 224, 32, rng_below(rng, 3));
        mad_set_bits(bytes, 352, 16, rng_below(rng, 24));
    }
    return xmemdup(bytes, size);
}

static void any_bytes_print_as_plain_lines_that_begin_with_the_short_form(void **state)
{
    (void)state;
    struct rng rng = {SEED};
    print_message("seed %d\n", SEED);
    for (int i = 0; i < RANDOM_PACKETS; i++) {
        size_t size = rng_chance(&rng, 0.3) ? MAD_SIZE : rng_below(&rng, 400);
        uint8_t *bytes = random_packet(&rng, size);
        struct mad_packet packet = {.bytes = bytes, .size = size};
        char *line = sample_print(&packet, false), *full = sample_print(&packet, true);
        assert_int_equal(strcspn(full, "\n"), strlen(line));
        assert_memory_equal(full, line, strlen(line));
        assert_int_equal(full[strlen(full) - 1], '\n');
        for (const char *c = full; *c != '\0'; c++) {
            assert_true(*c == '\n' || (*c >= ' ' && *c <= '~'));
        }
        free(line);
        free(full);
        free(bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_key_shows_at_any_truncation),
        cmocka_unit_test(masking_leaves_the_other_fields_and_zero_keys),
        cmocka_unit_test(any_bytes_print_as_plain_lines_that_begin_with_the_short_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
