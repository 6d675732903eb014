/*
 * The settings that hold for the whole fabric, with the names, the meanings and the syntax of
 * opensm.conf: a name and a value on each line, of which the later counts.
 */
#ifndef QSM_POLICY_SETTINGS_H
#define QSM_POLICY_SETTINGS_H

#include "fabric/fabric.h"
#include "policy/scan.h"

enum { SETTINGS_COUNT = 50, SETTINGS_VALUE_SIZE = 512 };

/* Starts zeroed. Each value is in its standard spelling, and empty if it is not given. */
struct settings {
    char values[SETTINGS_COUNT][SETTINGS_VALUE_SIZE];
};

struct setting_name {
    char text[32];
};
struct setting_name settings_name(size_t index);

/* A range or a default that the setting lacks is empty. */
struct setting_description {
    char range[24], fallback[SETTINGS_VALUE_SIZE];
    const char *meaning;
};
/* Returns false from the first setting on that only repeats another for one kind of port. */
bool settings_describe(size_t index, struct setting_description *description);

/* Whether OpenSM has a setting of that name too. */
bool settings_is_opensms(size_t index);

/* The index of a setting, or -1. */
int settings_find(struct span name);

/* Checks and takes one value. "(null)" takes it back, as do OpenSM's other ways to leave it open.
 */
int settings_set(struct settings *settings, size_t index, const struct source *source,
                 struct span value);

/* Takes every line of a text, and refuses a name that is no setting. */
int settings_parse(struct settings *settings, const struct source *source);
void settings_print(const struct settings *settings, struct buffer *out);

/* Replaces the options and the lanes in 'fabric'. */
void settings_store(const struct settings *settings, struct fabric *fabric);

/* What holds in 'fabric', given or not. Lanes show only for each kind of port, if it has any. */
void settings_in_force(const struct fabric *fabric, struct settings *settings);

#endif
