/* How a text becomes the next revision of one of the three documents (fabric/policy.h). */
#ifndef QSM_COMMAND_REVISION_H
#define QSM_COMMAND_REVISION_H

#include "command/edit.h"
#include "fabric/sections.h"
#include "policy/grants.h"
#include "policy/settings.h"

/* A source whose failures and warnings go to the operator. End it with revision_close_source(). */
struct source revision_source(struct command_run *run, const char *name, const struct buffer *text);
void revision_close_source(struct command_run *run, const struct source *source);

/* Checks a text, and makes it the document's next revision unless it is the present one. 'name' is
 * NULL if the text is not the operator's own. */
int revision_enact(struct command_run *run, enum fabric_document document, const char *name,
                   const struct buffer *text, const char *what);

/* Appends the document's text in force, or what stands for it if none was ever given. */
void revision_text(const struct fabric *fabric, enum fabric_document document, struct buffer *text);

/* Blanks out the tenants in an operator's partition file, and warns if they are not the cluster's.
 */
void revision_skip_tenants(struct command_run *run, struct buffer *text);

/* Fails if the document has changed since the revision that the request expects. */
int revision_check_expectation(struct command_run *run, enum fabric_document document);

int revision_read_settings(struct command_run *run, struct settings *settings);

/* Adds the document's rules to 'partitions', for changing. They point into 'text'. */
int revision_read_partitions(struct command_run *run, struct buffer *text,
                             struct partitions *partitions);
/* Enacts them. */
int revision_write_partitions(struct command_run *run, const struct partitions *partitions,
                              const char *what);

/* The rules that an edit of one partition needs. Starts zeroed. */
struct policy_draft {
    struct buffer text;
    struct partitions partitions; /* That partition's rules, if any, and perhaps all others. */
    uint16_t pkey;
    struct section section; /* Zeroed if they are all there. */
};

/* With a 'pkey' of zero, any partition may be changed. */
int revision_open_draft(struct command_run *run, uint16_t pkey, struct policy_draft *draft);
int revision_enact_draft(struct command_run *run, const struct policy_draft *draft);
void revision_close_draft(struct policy_draft *draft);

/* Whether a partition other than the default one, or a tenant, has that name. */
bool revision_has_name(const struct command_run *run, const struct policy_draft *draft,
                       struct span name);

#endif
