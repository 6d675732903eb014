/* Any bytes as opensm.conf, guid2lid and guid2mkey. What is accepted is exported in a form that is
 * accepted too. */
#include <assert.h>

#include "fuzz.h"
#include "policy/opensm.h"

static void skip(void *ctx, struct span name, const char *reason)
{
    (void)ctx;
    assert(name.size > 0 && (reason == NULL || *reason != '\0'));
}

static struct span take(struct buffer *text)
{
    struct span span = {text->size > 0 ? (const char *)text->bytes : "", text->size};
    text->size = 0;
    return span;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct settings settings = {0}, again = {0};
    struct fabric first = {0}, second = {0};
    struct buffer text = {0};
    struct error error;
    struct source source = {"f", {size > 0 ? (const char *)data : "", size}, .error = &error};
    struct source export = source;
    size_t n_lids, n_again;
    if (opensm_read_conf(&source, &settings, &first, skip, NULL) == 0) {
        settings_store(&settings, &first);
        opensm_print_conf(&first, &text);
        export.text = take(&text);
        assert(opensm_read_conf(&export, &again, &second, skip, NULL) == 0);
        settings_store(&again, &second);
        assert(table_equal(first.lanes, second.lanes));
        assert(table_equal(first.secrets, second.secrets));
    }
    if (opensm_read_lids(&source, &first, &n_lids) == 0 && n_lids > 0) {
        opensm_print_lids(&first, &text);
        export.text = take(&text);
        assert(opensm_read_lids(&export, &second, &n_again) == 0);
        assert(table_equal(first.addresses, second.addresses));
    }
    opensm_handover_obstacle(source.text);
    opensm_read_roots(&source, &first);
    opensm_read_m_keys(&source, &first);
    fabric_close(&first);
    fabric_close(&second);
    buffer_close(&text);
    return 0;
}
