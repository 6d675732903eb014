/* Any bytes as qos-policy.conf: they are refused with a line and a column, or give rules that match
 * every request, and whose export gives the same again. */
#include <assert.h>

#include "fuzz.h"
#include "policy/qos.h"

static void check_match(const struct fabric *rules)
{
    struct fabric fabric = {0};
    fabric_assign(&fabric, rules);
    struct fabric_node *node = fabric_put_node(&fabric, 1, 1);
    node->type = MAD_NODE_ADAPTER;
    node->ports[1].guid = 2;
    struct qos_question question = {&node->ports[1], &node->ports[1], .pkey = 1, .has_class = true};
    assert(qos_match(&fabric, &question) != NULL);
    fabric_close(&fabric);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fabric first = {0}, second = {0};
    struct buffer once = {0}, twice = {0};
    struct error error;
    struct source source = {"f", {size > 0 ? (const char *)data : "", size}, .error = &error};
    if (qos_store(&source, &first, &once) < 0) {
        assert(strncmp(error.text, "f:", 2) == 0 && strchr(error.text, '\n') == NULL);
    } else if (once.size > 0) {
        source.text = (struct span){(const char *)once.bytes, once.size};
        assert(qos_store(&source, &second, &twice) == 0 && fabric_equal(&first, &second));
        check_match(&first);
    }
    fabric_close(&first);
    fabric_close(&second);
    buffer_close(&once);
    buffer_close(&twice);
    return 0;
}
