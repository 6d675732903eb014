#include "sm/adaptive.h"

#include "fabric/events.h"
#include "mad/mellanox.h"
#include "sm/install.h"

#define ALARM_STILL_ON "adaptive_routing_on"

/* Switches from before adaptive routing, which may not answer what they do not know. */
enum { INFINISCALE = 0xA87C, INFINISCALE_III = 0xB924 };

static void send_to_switch(struct device *device, const struct operation *operation)
{
    device_request(device, operation, 0, &device_node(device)->ports[0], 0);
}

static bool has_alarm(const struct device *device)
{
    return fabric_has_alarm(&device->master->round.draft, ALARM_STILL_ON, device->guid);
}

static void got_private_tables(void *owner, const struct request *request,
                               const struct answer *answer)
{
    struct device *device = owner;
    (void)request;
    device->visit.is_adaptive = answer->outcome == ANSWER_OK && mad_private_lft_is_on(answer->data);
}

/* Silence changes nothing that was known. */
static void got_ar_info(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, MAD_ATTR_PRIVATE_LFT_INFO, NULL,
                                         got_private_tables};
    struct device *device = owner;
    (void)request;
    if (answer->outcome == ANSWER_OK) {
        memcpy(device->visit.ar_info, answer->data, sizeof(device->visit.ar_info));
        device->visit.is_adaptive = true;
        if (!mad_ar_info_is_on(answer->data)) {
            send_to_switch(device, &get);
        }
    } else if (answer->outcome == ANSWER_REFUSED) {
        device->visit.is_adaptive = false;
    }
}

static const struct operation get_ar_info = {UMAD_METHOD_GET, MAD_ATTR_AR_INFO, NULL, got_ar_info};

/* A switch that no manager has given routes has none to route adaptively. */
static bool may_be_adaptive(const struct fabric_node *node)
{
    return node->vendor_id == MAD_VENDOR_MELLANOX && node->device_id != INFINISCALE &&
           node->device_id != INFINISCALE_III && node->ports[0].info.lid != 0 &&
           switch_info_echo(node).linear_top != 0;
}

void adaptive_ask(struct device *device)
{
    const struct round *round = &device->master->round;
    const struct fabric_node *node = device_node(device);
    device->visit.is_adaptive = has_alarm(device);
    if (fabric_is_switch(node) && (round->full ? may_be_adaptive(node) || device->visit.is_adaptive
                                               : round->check_all && device->visit.is_adaptive)) {
        send_to_switch(device, &get_ar_info);
    }
}

static void unconfirm_table(struct device *device)
{
    struct fabric *draft = &device->master->round.draft;
    unsigned top = switch_wanted_top(draft, device_node(device));
    for (unsigned block = 0; top > 0 && block <= top / MAD_LFT_BLOCK_SIZE; block++) {
        bits_set(fabric_edit_work(draft, device->guid)->unconfirmed_blocks, block);
    }
}

void adaptive_note_tables(struct device *device)
{
    struct round *round = &device->master->round;
    struct visit *visit = &device->visit;
    if (!visit->is_adaptive && !has_alarm(device)) {
        return;
    }
    /* One that stays on is not written whole again and again, but once more when it has ended. */
    visit->ends_adaptive = round->full || !visit->is_adaptive;
    if (visit->ends_adaptive) {
        unconfirm_table(device);
    }
    memset(visit->verify_blocks, 0, sizeof(visit->verify_blocks));
    if (table_get(round->draft.work, device->guid) != NULL) {
        fabric_edit_work(&round->draft, device->guid)->clear_first = false;
    }
}

static bool is_written_and_on(const struct device *device)
{
    const struct fabric_work *work = table_get(device->master->round.draft.work, device->guid);
    return device->visit.ends_adaptive && device->visit.is_adaptive &&
           (work == NULL ||
            bits_used(work->unconfirmed_blocks, sizeof(work->unconfirmed_blocks)) == 0);
}

void adaptive_confirm(struct device *device)
{
    if (is_written_and_on(device)) {
        send_to_switch(device, &get_ar_info);
    }
}

static void fill_off(void *owner, const struct request *request, uint8_t *data)
{
    (void)request;
    memcpy(data, ((struct device *)owner)->visit.ar_info, MAD_SMP_DATA_SIZE);
    mad_ar_info_switch_off(data);
}

/* What such a Set wipes is not known. One without an answer may have been carried out too. */
static void switched_off(void *owner, const struct request *request, const struct answer *answer)
{
    (void)request;
    if (answer->outcome != ANSWER_REFUSED) {
        unconfirm_table(owner);
        install_routes(owner);
    }
}

void adaptive_switch_off(struct device *device)
{
    static const struct operation set = {UMAD_METHOD_SET, MAD_ATTR_AR_INFO, fill_off, switched_off};
    if (is_written_and_on(device) && mad_ar_info_is_on(device->visit.ar_info)) {
        send_to_switch(device, &set);
    }
}

/* For all switches at once, since the phases pass over those that have fallen silent. */
void adaptive_report(struct device *device)
{
    struct master *master = device->master;
    struct round *round = &master->round;
    if (device != master->root) {
        return;
    }
    size_t n_ended = 0;
    for (size_t i = 0; i < round->n_reached; i++) {
        const struct device *it = round->reached[i];
        char name[MAD_SMP_DATA_SIZE + 1];
        if (it->visit.ends_adaptive && it->visit.is_adaptive) {
            round_alarm(
                master, ALARM_STILL_ON, it->guid,
                "switch %s still routes adaptively or by private tables, and may use paths that "
                "qsm has given up: reboot it",
                fabric_describe(device_node(it), name));
        } else if (it->visit.ends_adaptive) {
            fabric_clear_alarm(&round->draft, ALARM_STILL_ON, it->guid);
            n_ended++;
        }
    }
    if (n_ended > 0) {
        fabric_add_event(&round->draft, round_wall_s(master), "routing", 0,
                         "adaptive routing is now off on %zu %s", n_ended,
                         n_ended == 1 ? "switch" : "switches");
    }
    TABLE_FOREACH (struct fabric_alarm, alarm, round->base.alarms) {
        if (strcmp(alarm->kind, ALARM_STILL_ON) == 0 &&
            fabric_node(&round->draft, alarm->guid) == NULL) {
            table_remove(&round->draft.alarms, alarm->id);
        }
    }
}
