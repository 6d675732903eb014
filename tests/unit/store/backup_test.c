/* What a backup that is not whole, or not ours, is refused with. */
#include "store/backup.h"

#include <lz4frame.h>

#include "check.h"
#include "fabric/events.h"
#include "store/schema.h"

static struct buffer encode_sample(struct backup *sample)
{
    struct buffer bytes = {0};
    *sample = (struct backup){.time_s = 1234, .member = "a"};
    for (unsigned i = 1; i <= 5; i++) {
        fabric_put_address(&sample->fabric, &(struct fabric_address){.guid = 0x100 + i, .lid = i});
        fabric_add_event(&sample->fabric, i, "port", i, "port %u has come", i);
    }
    backup_encode(sample, &bytes);
    return bytes;
}

static void expect_refusal(const uint8_t *bytes, size_t size, const char *reason)
{
    struct backup backup = {0};
    struct error error;
    assert_true(backup_decode(bytes, size, "it", &backup, &error) < 0);
    assert_non_null(strstr(error.text, reason));
    backup_close(&backup);
}

static void a_backup_cut_anywhere_or_lengthened_is_refused(void **state)
{
    struct backup sample;
    struct buffer bytes = encode_sample(&sample);
    (void)state;
    for (size_t size = 0; size < bytes.size; size++) {
        expect_refusal(bytes.bytes, size, size == 0 ? "is empty" : "is truncated");
    }
    buffer_put(&bytes, "\n", 1);
    expect_refusal(bytes.bytes, bytes.size, "has been altered");
    buffer_close(&bytes);
    backup_close(&sample);
}

/* A flip can give other compressed bytes for the same content. */
static void no_flipped_bit_gives_another_state(void **state)
{
    struct backup sample;
    struct buffer bytes = encode_sample(&sample);
    size_t refused = 0;
    (void)state;
    for (size_t i = 0; i < bytes.size; i++) {
        struct backup read = {0};
        struct error error;
        bytes.bytes[i] ^= 1 << i % 8;
        if (backup_decode(bytes.bytes, bytes.size, "it", &read, &error) < 0) {
            refused++;
        } else {
            assert_true(fabric_equal(&read.fabric, &sample.fabric) && read.time_s == sample.time_s);
        }
        bytes.bytes[i] ^= 1 << i % 8;
        backup_close(&read);
    }
    assert_true(refused > bytes.size * 9 / 10);
    buffer_close(&bytes);
    backup_close(&sample);
}

static void a_newer_backup_names_its_release(void **state)
{
    static const uint8_t content[] = {STORE_FORMAT + 1, 0, 3, '9', '.', '1', 1, 'a', 0xFF};
    uint8_t bytes[200] = "qsm backup\n";
    size_t start = strlen((char *)bytes);
    (void)state;
    size_t size =
        LZ4F_compressFrame(bytes + start, sizeof(bytes) - start, content, sizeof(content), NULL);
    assert_false(LZ4F_isError(size));
    expect_refusal(bytes, start + size, "is from a newer release, 9.1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backup_cut_anywhere_or_lengthened_is_refused),
        cmocka_unit_test(no_flipped_bit_gives_another_state),
        cmocka_unit_test(a_newer_backup_names_its_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
