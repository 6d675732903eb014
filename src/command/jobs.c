/* A scheduler's announcements of jobs. They only record the rings: the master routes them. */
#include "fabric/jobs.h"

#include <stdlib.h>

#include "command/edit.h"
#include "fabric/inventory.h"
#include "fabric/sharp.h"

enum { MAX_RAILS = 64, MAX_LIFETIME_S = 366 * 24 * 3600 };

/* A port of a job. Those of one rail form a ring, in the order in which they were named. */
struct place {
    uint64_t guid;
    size_t position;
    /* Its rail: what follows the host's name in the description, and the port's number. */
    struct plain_name adapter;
    unsigned number;
    unsigned twin; /* The earlier ports of its host that are described alike. */
};

struct places {
    struct command_run *run;
    struct place *list;
    size_t count, capacity;
    struct table *seen; /* By GUID. */
    bool has_rails;     /* Some name stands for several ports. */
};

static int compare_adapters(const struct place *a, const struct place *b)
{
    int order = strcmp(a->adapter.text, b->adapter.text);
    return order != 0 ? order : (int)a->number - (int)b->number;
}

static int compare_rails(const struct place *a, const struct place *b)
{
    int order = compare_adapters(a, b);
    return order != 0 ? order : (int)a->twin - (int)b->twin;
}

static int by_rail(const void *left, const void *right)
{
    const struct place *a = left;
    const struct place *b = right;
    int order = compare_rails(a, b);
    return order != 0 ? order : order_of(a->position, b->position);
}

/* 'first' is the index of its host's first port. */
static void add_place(struct places *places, const struct fabric_port *port, size_t first)
{
    struct place place = {.guid = port->guid, .position = first, .number = port->number};
    char description[MAD_SMP_DATA_SIZE + 1];
    fabric_describe(fabric_node_of(port), description);
    snprintf(place.adapter.text, sizeof(place.adapter.text), "%s",
             description + strcspn(description, " "));
    for (size_t i = first; i < places->count; i++) {
        place.twin += compare_adapters(&places->list[i], &place) == 0;
    }
    ARRAY_APPEND(places->list, places->count, places->capacity, place);
    table_mark(&places->seen, port->guid);
}

/* Ports that only describe themselves as a known host's are not its own. */
static struct found_port *find_host(struct command_run *run, const char *name, size_t *count)
{
    struct found_ports ports = {0};
    if (inventory_ports(&run->state, name).count > 0 &&
        finder_ports(&run->finder, name, &ports, &run->error) == 0) {
        *count = ports.count;
        return ports.list;
    }
    free(ports.list);
    return finder_match(&run->finder, name, count);
}

static int add_name(void *ctx, const char *name)
{
    struct places *places = ctx;
    struct command_run *run = places->run;
    size_t count;
    size_t first = places->count;
    struct found_port *found = find_host(run, name, &count);
    int rc = count == 0 ? error_set(&run->error, -ENOENT, "no port is called \"%.64s\"", name)
             : count > MAX_RAILS
                 ? command_refuse(run, "\"%.64s\" names %zu ports, and a host may have %d", name,
                                  count, MAX_RAILS)
                 : 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        const struct fabric_port *port = fabric_port_of(&run->state, found[i].guid);
        if (found[i].is_switch ||
            (port != NULL && fabric_is_aggregation_node(fabric_node_of(port)))) {
            rc = command_refuse(run, "\"%.64s\" is a switch, or part of one", name);
        } else if (table_get(places->seen, found[i].guid) != NULL) {
            rc = command_refuse(run, "\"%.64s\" is named twice, but a ring passes it once", name);
        } else if (port != NULL) {
            add_place(places, port, first);
        }
    }
    if (rc == 0 && places->count == first) {
        command_say(run->warnings, "\"%.64s\" is not in the fabric now, and is left out", name);
    }
    places->has_rails |= places->count > first + 1;
    free(found);
    return rc;
}

/* Returns the number of ports that stay with an earlier job. */
static size_t add_rings(struct fabric *fabric, uint64_t job, struct places *places)
{
    uint64_t *ring = xcalloc(places->count, sizeof(*ring));
    const struct place *list = places->list;
    size_t shared = 0;
    if (places->has_rails) {
        qsort(places->list, places->count, sizeof(*list), by_rail);
    }
    for (size_t first = 0, end = 0; first < places->count; first = end) {
        while (end < places->count &&
               (!places->has_rails || compare_rails(&list[first], &list[end]) == 0)) {
            ring[end - first] = list[end].guid;
            end++;
        }
        shared += end - first > 1 ? fabric_add_ring(fabric, job, ring, end - first) : 0;
    }
    free(ring);
    return shared;
}

/* A scheduler may announce a job again. Steps that are the same then keep their ways. */
static void keep_ways(struct fabric *next, const struct fabric *state, uint64_t old_job)
{
    TABLE_FOREACH (struct fabric_job_port, old, state->job_ports) {
        const struct fabric_job_port *new = table_get(next->job_ports, old->guid);
        if (old->job == old_job && new->job != old_job &&new->sender == old->sender) {
            ((struct fabric_job_port *)table_edit(&next->job_ports, old->guid))->is_routed =
                old->is_routed;
        }
    }
}

static int check_name(struct command_run *run, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < size; i++) {
        size = name[i] > ' ' && name[i] <= '~' ? size : 0;
    }
    return size > 0 && size < FABRIC_NAME_SIZE
               ? 0
               : command_refuse(run, "a job's name is 1 to %d characters of ASCII, without spaces",
                                FABRIC_NAME_SIZE - 1);
}

static int add_job(struct command_run *run, const char *name, struct places *places)
{
    const struct fabric_job *old = fabric_job_named(&run->state, name);
    if (old == NULL && table_count(run->state.jobs) >= FABRIC_MAX_JOBS) {
        return command_refuse(run, "there are %d jobs already, which is the limit",
                              FABRIC_MAX_JOBS);
    }
    struct fabric_job *job =
        fabric_add_job(&run->next, name, old != NULL ? old->since_s : run->now_s);
    uint64_t id = job->id;
    uint64_t lifetime_s = command_number(run, "lifetime");
    job->until_s = lifetime_s != 0 ? run->now_s + lifetime_s : 0;
    if (old != NULL) {
        table_remove(&run->next.jobs, old->id);
    }
    size_t shared = add_rings(&run->next, id, places);
    if (old != NULL) {
        keep_ways(&run->next, &run->state, old->id);
    }
    const struct fabric_job *added = table_get(run->next.jobs, id);
    command_say(run->notes, "Job %s has %u ports in %u ring%s", name, added->n_ports,
                added->n_rings, added->n_rings == 1 ? "" : "s");
    if (shared > 0) {
        command_say(run->warnings, "%zu of its ports keep the routes of an earlier job", shared);
    }
    if (run->state.loaded_routes != NULL) {
        command_say(run->warnings, "loaded tables follow no job");
    }
    run->result = json_pack("{s:I, s:I, s:I}", "ports", (json_int_t)added->n_ports, "rings",
                            (json_int_t)added->n_rings, "shared_ports", (json_int_t)shared);
    return 0;
}

static int start(struct command_run *run)
{
    const char *name = command_text(run, "name");
    struct places places = {run};
    int rc = fabric_require_format(&run->state, 2, "a job", &run->error);
    rc = rc < 0 ? rc : check_name(run, name);
    const char *word;
    for (size_t i = 0; rc == 0 && (word = command_word(run, "ports", i)) != NULL; i++) {
        rc = finder_each_name(word, add_name, &places, &run->error);
    }
    rc = rc < 0 ? rc : add_job(run, name, &places);
    free(places.list);
    table_free(places.seen);
    return rc;
}

/* An epilog also runs for a job that has outlived its lifetime, so that is no failure. */
static int end(struct command_run *run)
{
    const char *name = command_text(run, "name");
    const struct fabric_job *job = fabric_job_named(&run->state, name);
    if (job == NULL) {
        command_say(run->warnings, "no job is called \"%.64s\"", name);
    } else {
        table_remove(&run->next.jobs, job->id);
        command_say(run->notes, "Job %s has ended", job->name);
    }
    return 0;
}

static void add_jobs(struct listing_run *run)
{
    uint64_t *ids = table_sorted_keys(run->fabric->jobs);
    for (size_t i = 0; i < table_count(run->fabric->jobs); i++) {
        const struct fabric_job *job = table_get(run->fabric->jobs, ids[i]);
        LISTING_ADD(run, json_of_plain(job->name), json_integer(job->n_ports),
                    json_integer(job->n_rings), json_integer((json_int_t)job->since_s),
                    job->until_s != 0 ? json_integer((json_int_t)job->until_s) : NULL);
    }
    free(ids);
}

static const struct listing listing_jobs = {
    .fields = FIELDS({"name"}, {"ports"}, {"rings"}, {"since"}, {"until"}),
    .add_rows = add_jobs,
};

const struct command jobs_commands[] = {
    {"job list", "List the jobs that routes follow", NULL, COMMAND_QUERY, RIGHT_READ, NULL,
     COMMAND_DEFAULT | COMMAND_ON_BACKUP, &listing_jobs},
    {"job start", "Give each step of a job's ring the emptiest way",
     ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}, {"ports", ARG_PORT, ARG_WORDS, "PORT"},
               {"lifetime", ARG_NUMBER, ARG_OPTION, "SECONDS", "End the job after so long",
                .min = 1, .max = MAX_LIFETIME_S}),
     COMMAND_EDIT, RIGHT_TENANTS, start, COMMAND_MUST_INSTALL | COMMAND_NO_EVENT,
     .details = "Name the ports in the order of the ring. A host with several adapters stands for\n"
                "one port in the ring of each rail.\n"},
    {"job end", "Forget a job", ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}), COMMAND_EDIT,
     RIGHT_TENANTS, end, COMMAND_NO_EVENT},
    {0},
};
