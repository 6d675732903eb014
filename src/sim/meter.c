/*
 * What a port counts. No data crosses the simulated cables, so faults give rates, and the counts
 * are brought up to date when somebody looks. A port has no meter until it has something to count.
 */
#include "sim/core.h"

#include <stdlib.h>

#include "mad/rate.h"

enum {
    PACKET_WORDS = 512,
    WAIT_TICKS_PER_S = 50000000,
    /* A receiver sees garbage as its link dies, and again while that trains. */
    DYING_SYMBOL_ERRORS = 300,
    TRAINING_SYMBOL_ERRORS = 150,
};

/* What each symbol error of a worsening cable brings with it, and each second of congestion. */
static const struct share {
    enum mad_counter counter;
    double count;
} of_an_error[] = {{MAD_SYMBOL_ERRORS, 1},
                   {MAD_RECEIVE_ERRORS, 0.25},
                   {MAD_UNCORRECTABLE_BLOCKS, 0.5},
                   {MAD_CORRECTED_BLOCKS, 1000},
                   {MAD_CORRECTED_SYMBOLS, 1500}},
  of_congestion[] = {{MAD_TRANSMIT_WAIT, WAIT_TICKS_PER_S}, {MAD_TRANSMIT_DISCARDS, 2}};

struct sim_meter {
    double counts[2][MAD_COUNTERS]; /* A Set of PortCounters clears only the first. */
    uint64_t counted_us;
    double load, errors_per_s;
    uint64_t worsening_us, worst_us; /* The errors rise to their rate between these. */
    bool is_congested;
};

static struct sim_meter *meter_of(struct sim_port *port)
{
    if (port->meter == NULL) {
        port->meter = xcalloc(1, sizeof(*port->meter));
        port->meter->counted_us = port->node->sim->now_us;
    }
    return port->meter;
}

static void add(struct sim_meter *meter, enum mad_counter counter, double count)
{
    meter->counts[0][counter] += count;
    meter->counts[1][counter] += count;
}

/* Those since the cable began to worsen, had its link always been up. */
static double errors_until(const struct sim_meter *meter, uint64_t time_us)
{
    double rising_us = (double)(MIN(time_us, meter->worst_us) - meter->worsening_us);
    double steady_us = (double)(time_us - MIN(time_us, meter->worst_us));
    double rise_us = (double)MAX(meter->worst_us - meter->worsening_us, 1);
    return meter->errors_per_s * (rising_us * rising_us / rise_us / 2 + steady_us) / US_PER_S;
}

static void count_traffic(struct sim_port *port, double seconds)
{
    struct sim_meter *near = port->meter, *far = meter_of(port->peer);
    double mbps = mad_link_mbps(&port->info, mad_capabilities(&end_port_of(port)->info));
    double words = near->load * seconds * mbps * 1e6 / 8 / MAD_PM_WORD_BYTES;
    add(near, MAD_TRANSMIT_DATA, words);
    add(near, MAD_TRANSMIT_PACKETS, words / PACKET_WORDS);
    add(near, MAD_UNICAST_TRANSMITTED, words / PACKET_WORDS);
    add(far, MAD_RECEIVE_DATA, words);
    add(far, MAD_RECEIVE_PACKETS, words / PACKET_WORDS);
    add(far, MAD_UNICAST_RECEIVED, words / PACKET_WORDS);
}

static void advance(struct sim_port *port)
{
    struct sim_meter *meter = port != NULL ? port->meter : NULL;
    if (meter == NULL) {
        return;
    }
    uint64_t now_us = port->node->sim->now_us;
    double seconds = (double)(now_us - meter->counted_us) / US_PER_S;
    double errors = errors_until(meter, now_us) - errors_until(meter, meter->counted_us);
    meter->counted_us = now_us;
    if (!sim_link_up(port)) {
        return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(of_an_error); i++) {
        add(meter, of_an_error[i].counter, of_an_error[i].count * errors);
    }
    for (size_t i = 0; meter->is_congested && i < ARRAY_SIZE(of_congestion); i++) {
        add(meter, of_congestion[i].counter, of_congestion[i].count * seconds);
    }
    if (meter->load > 0) {
        count_traffic(port, seconds);
    }
}

static struct sim_meter *current_meter(struct sim_port *port)
{
    advance(port);
    advance(port->peer);
    return meter_of(port);
}

uint64_t meter_read(const struct sim_port *port, enum mad_pm_attribute attribute,
                    enum mad_counter counter)
{
    return port->meter != NULL
               ? (uint64_t)port->meter->counts[attribute != MAD_PM_COUNTERS][counter]
               : 0;
}

void meter_update(struct sim_port *port)
{
    advance(port);
    advance(port->peer);
}

void meter_clear(struct sim_port *port, enum mad_pm_attribute attribute, uint32_t counters)
{
    for (unsigned i = 0; port->meter != NULL && i < MAD_COUNTERS; i++) {
        if (counters >> i & 1) {
            port->meter->counts[attribute != MAD_PM_COUNTERS][i] = 0;
        }
    }
}

void meter_link_down(struct sim_port *port)
{
    struct sim_meter *meter = current_meter(port);
    add(meter, MAD_LINK_DOWNED, 1);
    add(meter, MAD_SYMBOL_ERRORS, DYING_SYMBOL_ERRORS);
}

void meter_link_up(struct sim_port *port)
{
    advance(port);
    if (port->meter != NULL) {
        add(port->meter, MAD_SYMBOL_ERRORS, TRAINING_SYMBOL_ERRORS);
    }
}

void sim_count(struct sim_port *port, enum mad_counter counter, uint64_t count)
{
    add(current_meter(port), counter, (double)count);
}

void sim_clear_counters(struct sim_port *port)
{
    meter_update(port);
    meter_clear(port, MAD_PM_COUNTERS, UINT32_MAX);
    meter_clear(port, MAD_PM_EXTENDED, UINT32_MAX);
}

void sim_worsen(struct sim_port *port, double errors_per_s, uint64_t rise_us)
{
    struct sim_meter *meter = current_meter(port);
    meter->errors_per_s = errors_per_s;
    meter->worsening_us = meter->counted_us;
    meter->worst_us = meter->counted_us + rise_us;
}

void sim_load(struct sim_port *port, double share)
{
    current_meter(port)->load = share;
}

void sim_congest(struct sim_port *port, bool is_congested)
{
    current_meter(port)->is_congested = is_congested;
}

void sim_train_down(struct sim_port *port)
{
    port->has_one_lane = true;
    link_retrain(port);
}

void sim_mend(struct sim_port *port)
{
    struct sim_port *ends[] = {port, port->peer};
    bool was_narrow = false;
    for (size_t i = 0; i < ARRAY_SIZE(ends) && ends[i] != NULL; i++) {
        if (ends[i]->meter != NULL) {
            sim_worsen(ends[i], 0, 0);
            sim_congest(ends[i], false);
        }
        was_narrow |= ends[i]->has_one_lane;
        ends[i]->has_one_lane = false;
    }
    if (was_narrow) {
        link_retrain(port);
    }
}
