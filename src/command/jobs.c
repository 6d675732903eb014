/* A scheduler's announcements of jobs. They only record the rings: the master routes them. */
#include "fabric/jobs.h"

#include <stdlib.h>

#include "command/edit.h"
#include "fabric/inventory.h"
#include "fabric/ring_list.h"
#include "fabric/sharp.h"

enum { MAX_RAILS = 64, MAX_LIFETIME_S = 366 * 24 * 3600 };

/* The ports that a request names. */
struct places {
    struct command_run *run;
    struct ring_list rings;
    struct table *seen; /* By GUID. */
    uint64_t job;
    size_t shared; /* Ports that stay with an earlier job. */
    size_t alone;  /* Ports that are the only ones of their rails. */
};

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
    size_t first = places->rings.count;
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
            ring_list_add(&places->rings, port, first);
            table_mark(&places->seen, port->guid);
        }
    }
    if (rc == 0 && places->rings.count == first) {
        command_say(run->warnings, "\"%.64s\" is not in the fabric now, and is left out", name);
    }
    free(found);
    return rc;
}

static void add_ring(void *ctx, const uint64_t *ports, size_t count)
{
    struct places *places = ctx;
    if (count > 1) {
        places->shared += fabric_add_ring(&places->run->next, places->job, ports, count);
    } else {
        places->alone++;
    }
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
    places->job = job->id;
    uint64_t lifetime_s = command_number(run, "lifetime");
    job->until_s = lifetime_s != 0 ? run->now_s + lifetime_s : 0;
    if (old != NULL) {
        table_remove(&run->next.jobs, old->id);
    }
    ring_list_each(&places->rings, add_ring, places);
    size_t shared = places->shared;
    if (old != NULL) {
        keep_ways(&run->next, &run->state, old->id);
    }
    const struct fabric_job *added = table_get(run->next.jobs, places->job);
    command_say(run->notes, "Job %s has %u ports in %u ring%s", name, added->n_ports,
                added->n_rings, added->n_rings == 1 ? "" : "s");
    if (places->alone > 0 && places->rings.has_rails) {
        command_say(run->warnings, "%zu ports are in no ring: no other host has their rails",
                    places->alone);
    }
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
    ring_list_close(&places.rings);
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

static int show(struct command_run *run)
{
    const struct fabric *state = &run->state;
    const char *name = command_text(run, "name");
    const struct fabric_job *job = fabric_job_named(state, name);
    if (job == NULL) {
        return error_set(&run->error, -ENOENT, "no job is called \"%.64s\"", name);
    }
    json_t *ports = json_array();
    uint64_t *guids = table_sorted_keys(state->job_ports);
    for (size_t i = 0; i < table_count(state->job_ports); i++) {
        const struct fabric_job_port *port = table_get(state->job_ports, guids[i]);
        if (port->job == job->id) {
            json_array_append_new(
                ports, json_pack("{s:o, s:o, s:o, s:b}", "host",
                                 json_of_plain(inventory_label(state, port->guid).text), "guid",
                                 json_of_guid(port->guid), "after",
                                 json_of_plain(inventory_label(state, port->sender).text), "routed",
                                 port->is_routed));
        }
    }
    free(guids);
    run->result = json_pack("{s:o, s:I, s:I, s:o?, s:o}", "name", json_of_plain(job->name), "rings",
                            (json_int_t)job->n_rings, "since", (json_int_t)job->since_s, "until",
                            job->until_s != 0 ? json_integer((json_int_t)job->until_s) : NULL,
                            "ports", ports);
    return 0;
}

static const struct listing port_rows = {"ports",
                                         FIELDS({"host"}, {"guid", "PORT"}, {"after"}, {"routed"})};

const struct command jobs_commands[] = {
    {"job list", "List the jobs that routes follow", NULL, COMMAND_QUERY, RIGHT_READ, NULL,
     COMMAND_DEFAULT | COMMAND_ON_BACKUP, &listing_jobs},
    {"job show", "List the ports that follow a job, each with the one before it in its ring",
     ARGUMENTS({"name", ARG_TEXT, ARG_WORD, "NAME"}), COMMAND_QUERY, RIGHT_READ, show,
     COMMAND_ON_BACKUP, &port_rows},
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
