/* Any bytes as a cabling plan: they are refused in one line, or give a plan whose export reads back
 * as the same. */
#include <assert.h>

#include "exchange/plan_file.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cable_plan plan, again = {0};
    struct buffer text = {0};
    struct error error;
    if (plan_file_read(&plan, "plan", &(struct buffer){(uint8_t *)data, size, 0}, &error) < 0) {
        assert(strncmp(error.text, "plan", strlen("plan")) == 0 && !strchr(error.text, '\n'));
    } else {
        plan_file_write(&plan, &text);
        assert(plan_file_read(&again, "export", &text, &error) == 0);
        assert(again.n_cables == plan.n_cables && again.n_devices == plan.n_devices);
    }
    cable_plan_close(&plan);
    cable_plan_close(&again);
    buffer_close(&text);
    return 0;
}
