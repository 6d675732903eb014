#include "command/revision.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "command/cabling.h"
#include "fabric/blob.h"
#include "fabric/floating.h"
#include "policy/amend.h"
#include "policy/qos.h"
#include "policy/tenants.h"

/* So that an export fits the control socket. */
enum { MAX_TIDY_SIZE = 90 << 20 };

static void take_warning(void *ctx, const char *text)
{
    command_say(((struct command_run *)ctx)->warnings, "%s", text);
}

struct source revision_source(struct command_run *run, const char *name, const struct buffer *text)
{
    return (struct source){.name = name,
                           .text = {text->size > 0 ? (const char *)text->bytes : "", text->size},
                           .error = &run->error,
                           .warn = take_warning,
                           .ctx = run};
}

void revision_close_source(struct command_run *run, const struct source *source)
{
    if (source->n_warnings > SOURCE_MAX_WARNINGS) {
        command_say(run->warnings, "and %u more", source->n_warnings - SOURCE_MAX_WARNINGS);
    }
}

static int enact_partitions(struct command_run *run, struct source *source, struct buffer *tidy)
{
    struct partitions partitions = {0};
    int rc = partitions_parse(&partitions, source);
    rc = rc < 0 ? rc : grants_store(&partitions, source, &run->next);
    rc = rc < 0 ? rc
                : grants_review(&partitions, source, &run->next, &run->state, run->next.addresses);
    if (rc == 0) {
        partitions_drop_descriptions(&partitions, &run->state);
        partitions_print(&partitions, tidy);
    }
    partitions_close(&partitions);
    return rc;
}

static int enact_qos(struct command_run *run, struct source *source, struct buffer *tidy)
{
    int rc = qos_store(source, &run->next, tidy);
    command_say(run->notes, "QoS rules, counting the default: %zu, before %zu",
                table_count(run->next.qos_rules), table_count(run->state.qos_rules));
    return rc;
}

/* What holds where OpenSM is told nothing but to use QoS. */
static void find_usual_settings(struct settings *usual)
{
    struct fabric fabric = {0};
    struct error error;
    settings_parse(usual, &(struct source){
                              .text = span_of("qos TRUE\nlmc 0\nsubnet_prefix 0xfe80000000000000"),
                              .error = &error});
    settings_store(usual, &fabric);
    settings_in_force(&fabric, usual);
    usual->values[settings_find(span_of("qos"))][0] = '\0';
    fabric_close(&fabric);
}

static void compare_settings(struct command_run *run)
{
    struct settings *old = xcalloc(3, sizeof(*old)), *new = old + 1, *usual = old + 2;
    const struct fabric_subnet *found = fabric_subnet(&run->state);
    settings_in_force(&run->state, old);
    settings_in_force(&run->next, new);
    find_usual_settings(usual);
    bool lanes_change = false;
    for (size_t i = 0; i < SETTINGS_COUNT; i++) {
        struct setting_name name = settings_name(i);
        if (strcmp((*old->values[i] ? old : usual)->values[i], new->values[i]) == 0 ||
            strcmp(old->values[i], new->values[i]) == 0) {
            continue;
        }
        command_say(run->notes, "%s: %s -> %s", name.text,
                    *old->values[i] ? old->values[i] : "(not set)",
                    *new->values[i] ? new->values[i] : "(not set)");
        bool is_lmc = strcmp(name.text, "lmc") == 0;
        if (found != NULL && found->planned &&
            (is_lmc || strcmp(name.text, "subnet_prefix") == 0)) {
            error_format(&run->disruption, "another %s changes every host's %s", name.text,
                         is_lmc ? "LIDs" : "GID");
        }
        lanes_change |= strcmp(name.text, "max_op_vls") == 0 ||
                        (strstr(name.text, "max_vls") != NULL && strcmp(new->values[i], "15") != 0);
    }
    if (lanes_change) {
        command_say(run->notes,
                    "A link that is up keeps its number of lanes until it next comes up");
    }
    free(old);
}

/* A lane without weight sends nothing, and lane 15 drops data. */
static void review_lanes(struct command_run *run, const struct fabric_lanes *lanes)
{
    unsigned weighted = 0, stalled = 0;
    for (size_t i = 0; i < FABRIC_ARBITRATION_ENTRIES; i++) {
        weighted |= (unsigned)(lanes->low[i][1] != 0) << lanes->low[i][0];
        weighted |= (unsigned)(lanes->high[i][1] != 0) << lanes->high[i][0];
    }
    struct buffer list = {0};
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        bool is_dropped = lanes->vls[sl] == FABRIC_MAX_VLS;
        /* Lanes beyond the limit fold onto others, and an SL other than 0 is dropped on purpose. */
        if (is_dropped ? sl == 0
                       : lanes->vls[sl] < lanes->max_vls && !(weighted >> lanes->vls[sl] & 1)) {
            policy_print(&list, "%s%u", stalled++ > 0 ? ", " : "", sl);
        }
    }
    if (stalled > 0) {
        command_say(run->warnings, "on %s, no lane with any weight carries SL %.*s",
                    lanes->kind == FABRIC_KIND_ADAPTER ? "adapters" : "switches", (int)list.size,
                    (const char *)list.bytes);
    }
    buffer_close(&list);
}

static int let_lids_float(struct command_run *run)
{
    struct error why;
    if (fabric_require_format(&run->state, 2, "floating_lid", &run->error) < 0) {
        return -ENOTSUP;
    }
    if (fabric_check_floating(&run->state, &why) < 0) {
        return error_set(&run->error, -EBUSY, "the members' LIDs cannot float, because %s",
                         why.text);
    }
    fabric_gather_members(&run->next, true);
    TABLE_FOREACH (struct fabric_member, member, run->state.members) {
        const struct fabric_address *old = fabric_address(&run->state, member->guid);
        const struct fabric_address *new = fabric_address(&run->next, member->guid);
        if (old != NULL && old->lid != new->lid) {
            command_say(run->notes, "%s moves from LID %u to %u", member->name, old->lid, new->lid);
        }
    }
    error_format(&run->disruption,
                 "floating_lid ends all data traffic to the members' own ports, and every host "
                 "registers again if the master's LID has to move");
    return 0;
}

static int enact_settings(struct command_run *run, struct source *source, struct buffer *tidy)
{
    struct fabric *next = &run->next;
    struct fabric_settings old = *fabric_settings(next);
    struct settings settings = {0};
    if (settings_parse(&settings, source) < 0) {
        return -EINVAL;
    }
    settings_print(&settings, tidy);
    settings_store(&settings, next);
    const struct fabric_settings *new = fabric_settings(next);
    if (!bytes_equal(&new->cables, &old.cables, sizeof(old.cables)) &&
        fabric_require_format(&run->state, 2, "a setting for counters or cables", &run->error) <
            0) {
        return -ENOTSUP;
    }
    int rc = new->floating_lid && !old.floating_lid ? let_lids_float(run) : 0;
    if (rc < 0) {
        return rc;
    }
    new = fabric_settings(next);
    if (new->has_priority != old.has_priority || new->priority != old.priority) {
        fabric_edit_subnet(next)->has_priority = new->has_priority;
        fabric_edit_subnet(next)->priority = new->priority;
    }
    if (new->qos != FABRIC_QOS_ON && tidy->size > 0 && memmem(tidy->bytes, tidy->size, "qos_", 4)) {
        command_say(run->warnings, "the qos_ settings have no effect until qos is TRUE");
    }
    if (new->qos == FABRIC_QOS_ON) {
        review_lanes(run, table_get(next->lanes, FABRIC_KIND_ADAPTER));
        review_lanes(run, table_get(next->lanes, FABRIC_KIND_SWITCH_EXTERNAL));
    }
    compare_settings(run);
    return 0;
}

void revision_text(const struct fabric *fabric, enum fabric_document document, struct buffer *text)
{
    const struct fabric_revision *revision = fabric_revision(fabric, document, UINT64_MAX);
    if (revision != NULL) {
        fabric_revision_text(fabric, revision, text);
    } else if (document == FABRIC_PARTITIONS) {
        partitions_print_tables(fabric, text);
    }
}

void revision_skip_tenants(struct command_run *run, struct buffer *text)
{
    if (!tenants_strip(&run->state, text)) {
        command_say(run->warnings, "the file's tenants differ from the cluster's, and are ignored: "
                                   "only qsmctl tenant changes those");
    }
}

int revision_check_expectation(struct command_run *run, enum fabric_document document)
{
    const json_t *expect = command_value(run, "expect");
    const struct fabric_revision *latest = fabric_revision(&run->state, document, UINT64_MAX);
    uint64_t seen = json_integer_value(expect);
    if (expect != NULL && seen > fabric_policy_revision(&run->state)) {
        return error_set(&run->error, -ESTALE, "there is no revision %" PRIu64 " yet", seen);
    }
    if (expect != NULL && latest != NULL && latest->number > seen) {
        return error_set(&run->error, -ESTALE,
                         "revision %" PRIu64
                         " was expected, but %s has since made revision %" PRIu64
                         " (%s): nothing was changed",
                         seen, latest->who, latest->number, latest->what);
    }
    return 0;
}

static bool are_same(const struct buffer *a, const struct buffer *b)
{
    return a->size == b->size && (a->size == 0 || bytes_equal(a->bytes, b->bytes, a->size));
}

static struct fabric_revision announce(struct command_run *run, enum fabric_document document,
                                       const char *what)
{
    struct fabric_revision revision = {.time_s = run->now_s, .document = document};
    snprintf(revision.who, sizeof(revision.who), "%s", edit_who(run).name);
    snprintf(revision.what, sizeof(revision.what), "%s", what);
    edit_add_event(run, "policy", 0, "%s", what);
    if (document == FABRIC_PARTITIONS) {
        /* From here on the policy alone says which groups must exist. */
        table_clear(&run->next.inherited_groups);
    }
    return revision;
}

/* Returns whether that is a new revision. */
static bool record(struct command_run *run, enum fabric_document document,
                   const struct buffer *text, const char *what)
{
    struct fabric_revision revision = {
        .time_s = run->now_s, .document = document, .who = "qsm", .what = "as it was found"};
    struct buffer old = {0};
    revision_text(&run->next, document, &old);
    bool differs = !are_same(&old, text);
    bool is_first = fabric_revision(&run->next, document, UINT64_MAX) == NULL;
    bool is_new = differs || (is_first && text->size > 0);
    if (is_first && differs) {
        fabric_add_revision(&run->next, &revision, &old); /* So that this can be undone too. */
    }
    if (is_new) {
        revision = announce(run, document, what);
        fabric_add_revision(&run->next, &revision, text);
    }
    if (is_new && document == FABRIC_PARTITIONS) {
        amend_cut_text(&run->next, (struct span){(const char *)text->bytes, text->size});
    }
    buffer_close(&old);
    return is_new;
}

int revision_enact(struct command_run *run, enum fabric_document document, const char *name,
                   const struct buffer *text, const char *what)
{
    static int (*const enact[])(struct command_run *, struct source *, struct buffer *) = {
        [FABRIC_PARTITIONS] = enact_partitions,
        [FABRIC_QOS] = enact_qos,
        [FABRIC_SETTINGS] = enact_settings,
        [FABRIC_CABLING] = cabling_enact,
    };
    struct source source = revision_source(run, name, text);
    struct buffer tidy = {0};
    struct table *grants = table_share(run->next.grants);
    int rc = revision_check_expectation(run, document);
    rc = rc < 0 ? rc : enact[document](run, &source, &tidy);
    if (rc == 0 && tidy.size > MAX_TIDY_SIZE) {
        rc = error_set(&run->error, -EFBIG, "%s is larger than 90 MB once it is written out",
                       name != NULL ? name : "the policy");
    }
    if (rc == 0) {
        revision_close_source(run, &source);
    }
    /* The same file may be stored in another way, and that is no change. */
    if (rc == 0 && !record(run, document, &tidy, what)) {
        table_free(run->next.grants);
        run->next.grants = table_share(grants);
    }
    table_free(grants);
    buffer_close(&tidy);
    return rc;
}

int revision_read_settings(struct command_run *run, struct settings *settings)
{
    struct buffer text = {0};
    revision_text(&run->next, FABRIC_SETTINGS, &text);
    int rc =
        settings_parse(settings, &(struct source){.name = "the settings",
                                                  .text = {(const char *)text.bytes, text.size},
                                                  .error = &run->error});
    buffer_close(&text);
    return rc;
}

static int parse_own(struct command_run *run, const struct buffer *text,
                     struct partitions *partitions)
{
    return partitions_parse(partitions,
                            &(struct source){.name = "the policy",
                                             .text = {(const char *)text->bytes, text->size},
                                             .error = &run->error});
}

int revision_read_partitions(struct command_run *run, struct buffer *text,
                             struct partitions *partitions)
{
    revision_text(&run->next, FABRIC_PARTITIONS, text);
    return parse_own(run, text, partitions);
}

int revision_write_partitions(struct command_run *run, const struct partitions *partitions,
                              const char *what)
{
    struct buffer text = {0};
    partitions_print(partitions, &text);
    if (text.size == 0) {
        policy_print(&text, "Default=0x7fff:;\n"); /* What a file without this rule means. */
    }
    int rc = revision_enact(run, FABRIC_PARTITIONS, NULL, &text, what);
    buffer_close(&text);
    return rc;
}

int revision_open_draft(struct command_run *run, uint16_t pkey, struct policy_draft *draft)
{
    draft->pkey = pkey;
    if (pkey == 0 || pkey == MAD_PKEY_DEFAULT ||
        !sections_find(&run->next, pkey, &draft->section)) {
        draft->section = (struct section){0};
        return revision_read_partitions(run, &draft->text, &draft->partitions);
    }
    blob_get(run->next.texts, draft->section.blob, &draft->text);
    return draft->text.size > 0 ? parse_own(run, &draft->text, &draft->partitions) : 0;
}

void revision_close_draft(struct policy_draft *draft)
{
    partitions_close(&draft->partitions);
    buffer_close(&draft->text);
    *draft = (struct policy_draft){0};
}

bool revision_has_name(const struct command_run *run, const struct policy_draft *draft,
                       struct span name)
{
    TABLE_FOREACH (struct fabric_partition, partition, run->next.partitions) {
        if (partition->pkey != MAD_PKEY_DEFAULT && span_is(name, partition->name)) {
            return true;
        }
    }
    return table_get(draft->partitions.by_name, span_hash(name)) != NULL;
}

static int enact_whole(struct command_run *run, const struct section *section,
                       const struct buffer *text)
{
    struct buffer old = {0}, new = {0};
    size_t end = section->offset + section->size;
    revision_text(&run->next, FABRIC_PARTITIONS, &old);
    buffer_put(&new, old.bytes, section->offset);
    buffer_put(&new, text->bytes, text->size);
    buffer_put(&new, old.bytes + end, old.size - end);
    int rc = revision_enact(run, FABRIC_PARTITIONS, NULL, &new, edit_describe(run).text);
    buffer_close(&old);
    buffer_close(&new);
    return rc;
}

static int enact_section(struct command_run *run, const struct policy_draft *draft,
                         const struct buffer *text)
{
    struct partitions old = {0}, new = {0};
    struct fabric amended = {0};
    struct table *gaining = NULL;
    struct source source = revision_source(run, NULL, text);
    size_t size = fabric_revision(&run->next, FABRIC_PARTITIONS, UINT64_MAX)->size + text->size;
    int rc = draft->text.size > 0 ? parse_own(run, &draft->text, &old) : 0;
    rc = rc == 0 && text->size > 0 ? partitions_parse(&new, &source) : rc;
    fabric_assign(&amended, &run->next);
    if (rc == 0 && size <= MAX_TIDY_SIZE &&
        amend_partition(&amended, draft->pkey, &old, &new, &gaining)) {
        /* Other flags concern all of its members. */
        bool has_new_flags =
            old.n_rules > 0 && new.n_rules > 0 && !table_equal(old.by_key, new.by_key);
        rc = grants_review(&new, &source, &amended, &run->state,
                           has_new_flags ? amended.addresses : gaining);
        revision_close_source(run, &source);
        fabric_assign(&run->next, &amended);
        struct fabric_revision revision = announce(run, FABRIC_PARTITIONS, edit_describe(run).text);
        sections_revise(&run->next, &revision, &draft->section, text);
    } else if (rc == 0) {
        rc = enact_whole(run, &draft->section, text);
    }
    table_free(gaining);
    fabric_close(&amended);
    partitions_close(&old);
    partitions_close(&new);
    return rc;
}

int revision_enact_draft(struct command_run *run, const struct policy_draft *draft)
{
    if (draft->section.blob == 0) {
        return revision_write_partitions(run, &draft->partitions, edit_describe(run).text);
    }
    struct buffer text = {0};
    partitions_print(&draft->partitions, &text);
    int rc = revision_check_expectation(run, FABRIC_PARTITIONS);
    rc = rc < 0 || are_same(&draft->text, &text) ? rc : enact_section(run, draft, &text);
    buffer_close(&text);
    return rc;
}
