#include "sm/reading.h"

#include "sm/checkpoint.h"
#include "sm/m_key.h"
#include "sm/rivals.h"

/* Real tables hold a few hundred keys at most. The rest of a larger one is left alone. */
enum { MAX_KEYS = 1024 };

static void next_keys(struct reading *reading);

void reading_request(struct reading *reading, const struct operation *operation, uint8_t exit,
                     uint32_t modifier)
{
    struct device *device = reading->device;
    struct request request = {.operation = operation,
                              .owner = reading,
                              .path = &device->path,
                              .exit = exit,
                              .guid = exit != 0 ? reading->node.node_guid : device->guid,
                              .modifier = modifier};
    if (exit == reading->exit) {
        request.m_key = reading->m_key;
        request.key_owner = reading->key_owner;
    } else {
        m_key_choose(&device->master->round.draft, &device_node(device)->ports[reading->edge],
                     &request);
    }
    checkpoint_ask(reading, &request);
}

static size_t count_keys(const struct reading *reading)
{
    return reading->keys.size / sizeof(uint16_t);
}

static struct fabric_keys own_keys(const struct reading *reading)
{
    return (struct fabric_keys){(const uint16_t *)reading->keys.bytes, reading->n_own_keys};
}

static void got_sm_info(void *owner, const struct request *request, const struct answer *answer)
{
    struct reading *reading = owner;
    struct mad_sm_info info = {0};
    if (answer->outcome == ANSWER_OK) {
        mad_sm_info_decode(answer->data, &info);
    }
    struct master *master = reading->device->master;
    rivals_note(master->rivals, &master->round.draft, reading->node.port_guid,
                reading->port.info.lid, &info, request);
    reading->finished(reading, true);
}

static void read_manager(struct reading *reading)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_SM_INFO, NULL, got_sm_info};
    struct master *master = reading->device->master;
    uint64_t guid = reading->node.port_guid;
    if (reading->port.info.capabilities & MAD_CAP_IS_SM && guid != master->own.port_guid) {
        reading_request(reading, &get, reading->exit, 0);
    } else {
        rivals_forget(master->rivals, guid);
        reading->finished(reading, true);
    }
}

/* How many keys the table that is being read holds. */
static size_t capacity(const struct reading *reading)
{
    size_t keys = reading->has_switch_keys
                      ? device_node(reading->device)->switch_info.enforcement_cap
                      : reading->node.partition_cap;
    return MIN(keys, MAX_KEYS);
}

/* A switch port's table means nothing unless it is enforced, or there are partitions. */
static bool switch_keys_matter(const struct reading *reading)
{
    const struct fabric *draft = &reading->device->master->round.draft;
    const struct mad_port_info *near = &reading->near.info;
    if (reading->exit == 0 || !fabric_is_switch(device_node(reading->device))) {
        return false;
    }
    return near->enforce_inbound || near->enforce_outbound ||
           fabric_keys_have_partitions(own_keys(reading)) ||
           fabric_partition(draft, MAD_PKEY_DEFAULT) != NULL ||
           table_get(draft->switch_pkeys, reading->node.port_guid) != NULL;
}

static void got_keys(void *owner, const struct request *request, const struct answer *answer)
{
    struct reading *reading = owner;
    uint16_t keys[MAD_PKEY_BLOCK_SIZE] = {0};
    size_t first = (request->modifier & 0xFFFF) * MAD_PKEY_BLOCK_SIZE;
    if (answer->outcome == ANSWER_SILENT) {
        reading->finished(reading, false);
        return;
    }
    if (answer->outcome == ANSWER_OK) {
        mad_pkey_block_decode(answer->data, keys);
    } else if (first == 0) {
        /* A port without a table acts as a full member of the default partition (IBA 10.9.2). */
        keys[0] = MAD_PKEY_FULL | MAD_PKEY_DEFAULT;
    }
    size_t count = MIN(capacity(reading) - first, MAD_PKEY_BLOCK_SIZE);
    for (size_t i = 0; i < count; i++) {
        keys[i] = keys[i] & MAD_PKEY_DEFAULT ? keys[i] : 0; /* 0x8000 is empty too. */
    }
    buffer_put(&reading->keys, keys, count * sizeof(keys[0]));
    reading->n_own_keys += reading->has_switch_keys ? 0 : count;
    next_keys(reading);
}

static void next_keys(struct reading *reading)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PKEY_TABLE, NULL, got_keys};
    if (!reading->has_switch_keys) {
        if (reading->n_own_keys < capacity(reading)) {
            reading_request(reading, &get, reading->exit,
                            reading->n_own_keys / MAD_PKEY_BLOCK_SIZE);
            return;
        }
        reading->has_switch_keys = switch_keys_matter(reading);
    }
    size_t count = count_keys(reading) - reading->n_own_keys;
    if (reading->has_switch_keys && count < capacity(reading)) {
        reading_request(reading, &get, 0, reading->edge << 16 | count / MAD_PKEY_BLOCK_SIZE);
    } else {
        read_manager(reading);
    }
}

static void got_port_info(void *owner, const struct request *request, const struct answer *answer)
{
    struct reading *reading = owner;
    if (answer->outcome != ANSWER_OK) {
        reading->finished(reading, false);
        return;
    }
    struct master *master = reading->device->master;
    port_info_record(answer->data, &reading->port);
    /* At protection level 1 a port answers any key, but shows its own only to the right one. */
    if (m_key_is_hidden(&reading->port.info)) {
        reading->m_key = m_key_guess(&master->round.draft, master->config, reading->key_owner,
                                     reading->keys_tried++);
        if (reading->m_key != 0) {
            reading_request(reading, request->operation, reading->exit, request->modifier);
            return;
        }
        master->round.n_locked += !reading->is_suspect;
    }
    reading->m_key = reading->port.info.m_key != 0 ? reading->port.info.m_key : answer->m_key;
    /* A Set will carry the bit and echo what is read here, whatever speed the link has now. */
    if (!(request->modifier & MAD_PORT_INFO_EXTENDED_SPEEDS) &&
        reading->port.info.capabilities & MAD_CAP_EXTENDED_SPEEDS) {
        reading_request(reading, request->operation, reading->exit,
                        request->modifier | MAD_PORT_INFO_EXTENDED_SPEEDS);
    } else {
        next_keys(reading);
    }
}

static void got_description(void *owner, const struct request *request, const struct answer *answer)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_PORT_INFO, NULL,
                                         got_port_info};
    struct reading *reading = owner;
    (void)request;
    if (answer->outcome == ANSWER_SILENT) {
        reading->finished(reading, false);
        return;
    }
    const struct fabric *draft = &reading->device->master->round.draft;
    reading->m_key =
        answer->m_key != 0 ? answer->m_key : m_key_likeliest(draft, reading->key_owner);
    if (answer->outcome == ANSWER_OK) {
        memcpy(reading->description, answer->data, sizeof(reading->description));
    }
    const struct fabric_port *near = &device_node(reading->device)->ports[reading->edge];
    bool extended = fabric_capabilities(near) & MAD_CAP_EXTENDED_SPEEDS &&
                    (reading->exit == 0 || reading->near.info.extended_speed_active != 0);
    reading_request(reading, &get, reading->exit,
                    reading->port.number | (extended ? MAD_PORT_INFO_EXTENDED_SPEEDS : 0));
}

void reading_start(struct reading *reading)
{
    static const struct operation get = {UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_DESC, NULL,
                                         got_description};
    reading->keys.size = 0;
    reading->n_own_keys = 0;
    reading->has_switch_keys = false;
    reading->port.number = reading->node.type == MAD_NODE_SWITCH ? 0 : reading->node.local_port;
    uint64_t owner =
        reading->is_suspect
            ? 0
            : m_key_owner(&reading->device->master->round.draft, reading->node.port_guid,
                          reading->node.node_guid, reading->port.number);
    if (owner != reading->key_owner) {
        reading->m_key = m_key_if_shared(&reading->device->master->round.draft, reading->m_key);
    }
    reading->key_owner = owner;
    reading->keys_tried = 0;
    reading_request(reading, &get, reading->exit, 0);
}

static uint16_t append_trimmed(uint16_t *to, const uint16_t *keys, size_t count)
{
    while (count > 0 && keys[count - 1] == 0) {
        count--;
    }
    if (to != NULL && count > 0) {
        memcpy(to, keys, count * sizeof(*keys));
    }
    return (uint16_t)count;
}

struct finding *reading_finding(const struct reading *reading)
{
    struct fabric_keys own = own_keys(reading);
    size_t n_switch = count_keys(reading) - own.count;
    const uint16_t *theirs = n_switch > 0 ? own.keys + own.count : NULL;
    size_t count =
        append_trimmed(NULL, own.keys, own.count) + append_trimmed(NULL, theirs, n_switch);
    struct finding *finding = row_new(sizeof(*finding) + count * sizeof(finding->keys[0]));
    const struct mad_port_info *info = &reading->port.info;
    finding->running = (info->state == MAD_PORT_ACTIVE || reading->port.number == 0) &&
                       info->lid != 0 && info->sm_lid != 0;
    finding->has_switch_keys = reading->has_switch_keys;
    finding->n_keys = append_trimmed(finding->keys, own.keys, own.count);
    finding->n_switch_keys = append_trimmed(finding->keys + finding->n_keys, theirs, n_switch);
    return finding;
}
