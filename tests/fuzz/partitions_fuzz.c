/* Any bytes as partitions.conf: they are refused with a line and a column, or give a policy whose
 * export gives the same again. */
#include <assert.h>

#include "fuzz.h"
#include "policy/grants.h"

static bool store(struct span text, struct fabric *fabric, struct buffer *tidy)
{
    struct error error;
    struct source source = {.name = "f", .text = text, .error = &error};
    struct partitions partitions = {0};
    bool accepted = partitions_parse(&partitions, &source) == 0 &&
                    grants_store(&partitions, &source, fabric) == 0;
    if (accepted) {
        assert(grants_review(&partitions, &source, fabric, fabric, fabric->addresses) == 0);
        partitions_print(&partitions, tidy);
    } else {
        assert(strncmp(error.text, "f:", 2) == 0 && strchr(error.text, '\n') == NULL);
    }
    partitions_close(&partitions);
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fabric first = {0}, second = {0};
    struct buffer once = {0}, twice = {0};
    if (store((struct span){size > 0 ? (const char *)data : "", size}, &first, &once)) {
        assert(store((struct span){(const char *)once.bytes, once.size}, &second, &twice));
        assert(fabric_equal(&first, &second));
        assert(once.size == twice.size && bytes_equal(once.bytes, twice.bytes, once.size));
    }
    fabric_close(&first);
    fabric_close(&second);
    buffer_close(&once);
    buffer_close(&twice);
    return 0;
}
