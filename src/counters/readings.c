#include "counters/readings.h"

#include "base/util.h"

enum { MINUTE_S = 60, HOUR_S = 3600, DAY_S = 24 * HOUR_S, TROUBLE_KEPT_S = 8 * DAY_S };
enum { ROW_PORT = 1, ROW_TROUBLE };

void readings_assign(struct readings *readings, const struct readings *other)
{
    struct readings old = *readings;
    *readings = (struct readings){table_share(other->ports), table_share(other->troubles)};
    table_free(old.ports);
    table_free(old.troubles);
}

void readings_close(struct readings *readings)
{
    readings_assign(readings, &(struct readings){0});
}

const struct port_reading *readings_port(const struct readings *readings, uint64_t guid,
                                         unsigned number)
{
    return table_get(readings->ports, fabric_port_key(guid, number));
}

double readings_rate(const struct port_reading *reading, enum measure measure)
{
    return reading != NULL && reading->lately_us != 0
               ? (double)reading->lately[measure] * US_PER_S / (double)reading->lately_us
               : -1;
}

struct fabric_cable trouble_cable(const struct trouble *trouble)
{
    return fabric_cable(trouble->guid, trouble->port, trouble->peer_guid, trouble->peer_port);
}

static uint64_t cleared_s(const struct fabric *fabric, struct fabric_cable cable)
{
    const struct fabric_verdict *verdict = fabric_verdict(fabric, cable);
    return verdict != NULL ? verdict->cleared_s : 0;
}

const struct trouble *readings_trouble(const struct readings *readings, const struct fabric *fabric,
                                       struct fabric_cable cable)
{
    const struct trouble *trouble = table_get(readings->troubles, fabric_cable_key(cable));
    return trouble != NULL && fabric_cable_equal(trouble_cable(trouble), cable) &&
                   trouble->cleared_s == cleared_s(fabric, cable)
               ? trouble
               : NULL;
}

static void add_tally(struct cable_tally *sum, struct cable_tally tally)
{
    sum->errors += tally.errors;
    sum->bursts += tally.bursts;
    sum->drops += tally.drops;
}

/* Empties the places of a ring that have passed since 'last', and adds to that of 'now'. */
static void add_to_ring(struct cable_tally *ring, size_t size, uint64_t last, uint64_t now,
                        struct cable_tally tally)
{
    for (uint64_t i = 0; i < MIN(now - last, size); i++) {
        ring[(now - i) % size] = (struct cable_tally){0};
    }
    add_tally(&ring[now % size], tally);
}

void readings_blame(struct readings *readings, const struct fabric *fabric,
                    struct fabric_cable cable, uint64_t now_s, struct cable_tally tally)
{
    const struct trouble *old = readings_trouble(readings, fabric, cable);
    uint64_t key = fabric_cable_key(cable);
    struct trouble *trouble;
    /* A clock may have been set back, and the last poller's may be a little ahead of ours. */
    if (old == NULL || now_s >= old->last_s + DAY_S || now_s + HOUR_S < old->last_s) {
        trouble = table_put(&readings->troubles, key, row_new(sizeof(*trouble)));
        *trouble = (struct trouble){.guid = cable.guid,
                                    .port = cable.port,
                                    .peer_guid = cable.peer_guid,
                                    .peer_port = cable.peer_port,
                                    .cleared_s = cleared_s(fabric, cable),
                                    .began_s = now_s,
                                    .last_s = now_s};
    } else {
        trouble = table_edit(&readings->troubles, key);
        now_s = MAX(now_s, trouble->last_s);
    }
    add_to_ring(trouble->minutes, TALLY_MINUTES, trouble->last_s / MINUTE_S, now_s / MINUTE_S,
                tally);
    add_to_ring(trouble->hours, TALLY_HOURS, trouble->last_s / HOUR_S, now_s / HOUR_S, tally);
    trouble->last_s = now_s;
}

static void take_from(struct cable_tally *tally, uint64_t errors)
{
    if (tally->bursts > 0 && tally->errors >= errors) {
        tally->errors -= errors;
        tally->bursts--;
    }
}

void readings_excuse(struct readings *readings, struct fabric_cable cable, uint64_t time_s,
                     uint64_t errors)
{
    struct trouble *trouble = table_edit(&readings->troubles, fabric_cable_key(cable));
    if (trouble != NULL) {
        take_from(&trouble->minutes[time_s / MINUTE_S % TALLY_MINUTES], errors);
        take_from(&trouble->hours[time_s / HOUR_S % TALLY_HOURS], errors);
    }
}

struct cable_tally trouble_tally(const struct trouble *trouble, uint64_t now_s, bool whole_day)
{
    struct cable_tally sum = {0};
    if (trouble == NULL) {
        return sum;
    }
    const struct cable_tally *ring = whole_day ? trouble->hours : trouble->minutes;
    uint64_t size = whole_day ? TALLY_HOURS : TALLY_MINUTES, unit_s = whole_day ? HOUR_S : MINUTE_S;
    uint64_t last = trouble->last_s / unit_s, now = MAX(now_s / unit_s, last);
    for (uint64_t i = 0; now - last + i < size; i++) {
        add_tally(&sum, ring[(last + size - i) % size]);
    }
    return sum;
}

/* A row says how many numbers it has, so that a later release may add some at its end. */
static void put_row(struct buffer *out, unsigned kind, const void *row, size_t size)
{
    buffer_put_number(out, kind);
    buffer_put_number(out, size / sizeof(uint64_t));
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t number;
        memcpy(&number, (const uint8_t *)row + at, sizeof(number));
        buffer_put_number(out, number);
    }
}

void readings_put_port(struct buffer *out, const struct port_reading *reading)
{
    put_row(out, ROW_PORT, reading, sizeof(*reading));
}

void readings_put_trouble(struct buffer *out, const struct trouble *trouble)
{
    put_row(out, ROW_TROUBLE, trouble, sizeof(*trouble));
}

void readings_take(struct readings *readings, const uint8_t *bytes, size_t size)
{
    for (struct reader reader = {bytes, size, false}; reader.left > 0;) {
        uint64_t kind = reader_number(&reader), count = reader_number(&reader);
        size_t row_size = kind == ROW_PORT ? sizeof(struct port_reading) : sizeof(struct trouble);
        uint64_t *row = row_new(row_size);
        for (uint64_t i = 0; i < count && !reader.failed; i++) {
            uint64_t number = reader_number(&reader);
            if (i < row_size / sizeof(number)) {
                row[i] = number;
            }
        }
        if (reader.failed || (kind != ROW_PORT && kind != ROW_TROUBLE)) {
            row_free(row);
            return;
        }
        /* Both kinds begin with a GUID and a port. */
        table_put(kind == ROW_PORT ? &readings->ports : &readings->troubles,
                  fabric_port_key(row[0], (uint8_t)row[1]), row);
    }
}

void readings_find_stale(const struct readings *readings, const struct fabric *fabric,
                         uint64_t now_s, struct readings *stale)
{
    TABLE_FOREACH (struct port_reading, reading, fabric->nodes != NULL ? readings->ports : NULL) {
        if (fabric_node(fabric, reading->guid) == NULL &&
            table_get(fabric->lost_nodes, reading->guid) == NULL) {
            table_put(&stale->ports, reading_at.key, row_share(reading));
        }
    }
    TABLE_FOREACH (struct trouble, trouble, readings->troubles) {
        if (now_s > trouble->last_s + TROUBLE_KEPT_S) {
            table_put(&stale->troubles, trouble_at.key, row_share(trouble));
        }
    }
}

static void remove_rows(struct table **table, const struct table *stale)
{
    TABLE_FOREACH (void, row, stale) {
        if (table_get(*table, row_at.key) == row) {
            table_remove(table, row_at.key);
        }
    }
}

void readings_remove(struct readings *readings, const struct readings *stale)
{
    remove_rows(&readings->ports, stale->ports);
    remove_rows(&readings->troubles, stale->troubles);
}
