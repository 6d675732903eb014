/* The history's bounds, and readings on their way. With SWITCHES, RADIX and HOSTS as arguments, it
 * prints the size of a full history for a fabric whose every port is busy. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/rng.h"
#include "check.h"
#include "counters/history.h"

enum { HOUR_S = 3600, DAY_S = 24 * HOUR_S, START_S = 1800000000 };

static char path[] = "/tmp/qsm-history-XXXXXX";

static struct port_reading *port_of(struct readings *readings, uint64_t guid, unsigned number)
{
    struct port_reading *port =
        table_obtain(&readings->ports, fabric_port_key(guid, number), sizeof(*port));
    port->guid = guid;
    port->number = number;
    port->began_s = START_S;
    return port;
}

static void save(const struct readings *readings, uint64_t now_s)
{
    struct error error;
    if (history_save(path, readings, now_s, &error) < 0) {
        fail_msg("%s", error.text);
    }
}

static int empty_file(void **state)
{
    (void)state;
    return truncate(path, 0);
}

static void a_week_is_kept_by_the_hour_and_six_hours_by_five_minutes(void **state)
{
    (void)state;
    struct readings readings = {0};
    struct port_reading *port = port_of(&readings, 7, 3);
    uint64_t end_s = START_S + 9 * DAY_S, first_error_s = end_s - 7 * DAY_S;
    port_of(&readings, 7, 4)->totals[MEASURE_ERRORS] = 999;
    for (uint64_t now_s = START_S; now_s <= end_s;
         now_s += now_s < end_s - 8 * HOUR_S ? HOUR_S : HISTORY_STEP_S) {
        port->totals[MEASURE_ERRORS] += now_s > first_error_s;
        port->read_s = now_s;
        save(&readings, now_s);
    }
    size_t count;
    uint64_t errors = 0, since_s = 0;
    struct history_step *steps = history_of_port(path, port, &count);
    assert_in_range(count, HISTORY_HOURS, HISTORY_HOURS + HISTORY_STEPS);
    for (size_t i = 1; i < count; i++) {
        assert_int_equal(steps[i].from_s, steps[i - 1].to_s);
        assert_in_range(steps[i].to_s - steps[i].from_s, 1,
                        steps[i].from_s > end_s - 6 * HOUR_S ? HISTORY_STEP_S : HOUR_S);
        since_s = errors == 0 ? steps[i].from_s : since_s;
        errors += steps[i].added[MEASURE_ERRORS];
    }
    assert_int_equal(since_s, first_error_s);
    assert_int_equal(errors, port->totals[MEASURE_ERRORS]);
    free(steps);

    /* A clock that leaps a year ahead costs one step, and not the week. */
    size_t count_before = count;
    save(&readings, end_s + UINT64_C(365) * DAY_S);
    free(history_of_port(path, port, &count));
    assert_in_range(count, count_before - 2, count_before + 1);
    readings_close(&readings);
}

static void a_damaged_file_is_begun_anew(void **state)
{
    (void)state;
    struct readings readings = {0}, loaded = {0};
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    fprintf(file, "%4096s", "no database");
    fclose(file);
    history_load(path, &loaded);
    assert_null(loaded.ports);
    port_of(&readings, UINT64_MAX - 5, 1)->totals[MEASURE_SENT] = UINT64_MAX;
    save(&readings, START_S);
    history_load(path, &loaded);
    assert_true(table_equal(loaded.ports, readings.ports));
    readings_close(&readings);
    readings_close(&loaded);
}

static void rows_travel_whole_or_not_at_all(void **state)
{
    (void)state;
    struct readings sent = {0};
    struct buffer bytes = {0};
    struct fabric_cable cable = fabric_cable(9, 1, 7, 3);
    port_of(&sent, 7, 3)->counts[MAD_CORRECTED_SYMBOLS] = UINT64_MAX;
    readings_blame(&sent, &(struct fabric){0}, cable, START_S, (struct cable_tally){5, 1, 2});
    readings_put_port(&bytes, readings_port(&sent, 7, 3));
    size_t port_size = bytes.size;
    readings_put_trouble(&bytes, readings_trouble(&sent, &(struct fabric){0}, cable));
    for (size_t size = 0; size <= bytes.size; size++) {
        struct readings taken = {0};
        readings_take(&taken, bytes.bytes, size);
        assert_true(table_equal(taken.ports, size >= port_size ? sent.ports : NULL));
        assert_true(table_equal(taken.troubles, size == bytes.size ? sent.troubles : NULL));
        readings_close(&taken);
    }
    buffer_close(&bytes);
    readings_close(&sent);
}

static void a_tally_is_the_sum_over_its_window(void **state)
{
    (void)state;
    enum { EVENTS = 300 };
    struct rng rng = {1};
    struct readings readings = {0};
    struct fabric_cable cable = fabric_cable(1, 1, 2, 2);
    uint64_t times_s[EVENTS];
    for (size_t n = 0; n < EVENTS; n++) {
        times_s[n] = (n > 0 ? times_s[n - 1] : START_S) + rng_below(&rng, 2 << rng_below(&rng, 17));
        readings_blame(&readings, &(struct fabric){0}, cable, times_s[n],
                       (struct cable_tally){1, 1, 0});
        uint64_t now_s = times_s[n] + rng_below(&rng, 2 << rng_below(&rng, 17));
        uint64_t minutes = 0, day = 0;
        for (size_t i = 0; i <= n; i++) {
            minutes += now_s / 60 - times_s[i] / 60 < TALLY_MINUTES;
            day += now_s / HOUR_S - times_s[i] / HOUR_S < TALLY_HOURS;
        }
        const struct trouble *trouble = readings_trouble(&readings, &(struct fabric){0}, cable);
        assert_int_equal(trouble_tally(trouble, now_s, false).errors, minutes);
        assert_int_equal(trouble_tally(trouble, now_s, true).errors, day);
    }
    readings_close(&readings);
}

/* Every port has sent and waited at 400 Gb/s for a year, and has had some errors. */
static void print_size(unsigned n_switches, unsigned radix, unsigned n_hosts)
{
    struct readings readings = {0};
    struct stat file;
    for (uint64_t node = 0; node < n_switches + n_hosts; node++) {
        for (unsigned i = 1; i <= (node < n_switches ? radix : 1); i++) {
            struct port_reading *port = port_of(&readings, rng_mix(node), i);
            for (unsigned measure = 0; measure < MEASURES; measure++) {
                port->totals[measure] = measure >= MEASURE_WAIT ? UINT64_C(4) << 56 : 1000;
            }
        }
    }
    for (uint64_t i = 0, now_s = START_S; i < HISTORY_HOURS + 2 * HISTORY_STEPS; i++) {
        save(&readings, now_s += i < HISTORY_HOURS ? HOUR_S : HISTORY_STEP_S);
    }
    stat(path, &file);
    printf("%zu ports: %.0f MB\n", table_count(readings.ports), (double)file.st_size / 1e6);
    readings_close(&readings);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_week_is_kept_by_the_hour_and_six_hours_by_five_minutes,
                               empty_file),
        cmocka_unit_test_setup(a_damaged_file_is_begun_anew, empty_file),
        cmocka_unit_test(rows_travel_whole_or_not_at_all),
        cmocka_unit_test(a_tally_is_the_sum_over_its_window),
    };
    int failures = 0;
    close(mkstemp(path));
    if (argc == 4) {
        print_size(strtoul(argv[1], NULL, 10), strtoul(argv[2], NULL, 10),
                   strtoul(argv[3], NULL, 10));
    } else {
        failures = cmocka_run_group_tests(tests, NULL, NULL);
    }
    unlink(path);
    return failures;
}
