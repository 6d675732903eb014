#include "policy/opensm_options.h"

#define ROUTES "qsm keeps sound routes, and chooses new ones to suit the topology"
#define LINKS "qsm leaves the widths and speeds of links as they are"
#define CONGESTION "qsm does not configure congestion control"
#define SA "qsm's SA does as OpenSM's does by default"
#define OWN(option, value)                 \
    {                                      \
        .name = (option), .usual = (value) \
    }

static const struct opensm_option options[] = {
    {"sm_priority", "0", "qsm must outrank OpenSM to take over, and has 14 unless it is set",
     false},
    {"guid", "0", "each qsmd is given its own port", false},
    {"sa_key", "1", "give it to each qsmd with --sa-key", false},
    {"sm_sl", "0", "hosts reach qsm on SL 0", false},
    {"lmc_esp0", "FALSE", "a switch has one LID", false},
    {"reassign_lids", "FALSE", "every port keeps its LID", false},
    {"keep_pkey_indexes", "TRUE", "every P_Key keeps its index", false},
    {"sm_assigned_guid", "0", "qsm chooses alias GUIDs its own way", false},
    {"disable_multicast", "FALSE", "qsm always serves multicast", false},
    {"no_clients_rereg", "FALSE", "qsm has hosts register again when it must", false},
    {"babbling_port_policy", "FALSE", "qsm raises an alarm, and leaves the port on", false},
    {"drop_event_subscriptions", "FALSE", "subscriptions end when their port leaves", false},
    {"use_mfttop", "TRUE", "qsm sets MulticastFDBTop where a switch has it", false},
    {"force_link_speed", "15", LINKS, false},
    {"force_link_speed_ext", "31", LINKS, false},
    {"force_link_width", "255", LINKS, false},
    {"fdr10", "1", LINKS, false},
    {"ipoib_mcgroup_creation_validation", "TRUE", SA, false},
    {"mcgroup_join_validation", "TRUE", SA, false},
    {"use_original_extended_sa_rates_only", "FALSE", SA, false},
    {"max_rate_enum", "63", SA, false},
    {"enable_quirks", "FALSE", SA, false},
    {"consolidate_ipv6_snm_req", "FALSE", "solicited-node groups always share MLIDs", false},
    {"congestion_control", "FALSE", CONGESTION, false},
    {"event_plugin_name", NULL, "qsm has no plug-ins: see qsmctl events", false},
    {"perfmgr", "FALSE", "see monitoring.md for what qsm counts", false},

    {"routing_engine", NULL, ROUTES, false},
    {"avoid_throttled_links", "FALSE", ROUTES, false},
    {"connect_roots", "FALSE", ROUTES, false},
    {"port_profile_switch_nodes", "FALSE", ROUTES, false},
    {"quasi_ftree_indexing", "FALSE", ROUTES, false},
    {"max_reverse_hops", "0", ROUTES, false},
    {"do_mesh_analysis", "FALSE", ROUTES, false},
    {"lash_start_vl", "0", ROUTES, false},
    {"nue_max_num_vls", "1", ROUTES, false},
    {"nue_include_switches", "FALSE", ROUTES, false},
    {"port_shifting", "FALSE", ROUTES, false},
    {"scatter_ports", "0", ROUTES, false},
    {"guid_routing_order_no_scatter", "FALSE", ROUTES, false},

    {"partition_config_file", "/etc/opensm/partitions.conf", "give that file with --partitions",
     true},
    {"qos_policy_file", "/etc/opensm/qos-policy.conf", "give that file with --qos-policy", true},
    {"root_guid_file", NULL, "see qsmctl routes roots", true},
    {"lfts_file", NULL, "qsm keeps these routes if they are sound: see qsmctl routes load", true},
    {"lid_matrix_dump_file", NULL, ROUTES, true},
    {"port_prof_ignore_file", NULL, ROUTES, true},
    {"hop_weights_file", NULL, ROUTES, true},
    {"dimn_ports_file", NULL, ROUTES, true},
    {"port_search_ordering_file", NULL, ROUTES, true},
    {"cn_guid_file", NULL, ROUTES, true},
    {"io_guid_file", NULL, ROUTES, true},
    {"ids_guid_file", NULL, ROUTES, true},
    {"guid_routing_order_file", NULL, ROUTES, true},
    {"torus_config", "/etc/opensm/torus-2QoS.conf", ROUTES, true},
    {"prefix_routes_file", "/etc/opensm/prefix-routes.conf", "qsm has no routes to other subnets",
     true},
    {"sa_db_file", NULL, "hosts register again after the takeover", true},
    {"node_name_map_name", NULL, "give that file to qsmd and qsmctl as node-name-map", true},
    {"per_module_logging_file", "/etc/opensm/per-module-logging.conf", NULL, true},

    OWN("ignore_other_sm", "FALSE"),
    OWN("sweep_interval", "10"),
    OWN("sweep_on_trap", "TRUE"),
    OWN("force_heavy_sweep", "FALSE"),
    OWN("use_ucast_cache", "FALSE"),
    OWN("m_key_lookup", "TRUE"),
    OWN("sa_db_dump", "FALSE"),
    OWN("sminfo_polling_timeout", "10000"),
    OWN("polling_retry_number", "4"),
    OWN("honor_guid2lid_file", "FALSE"),
    OWN("max_wire_smps", "4"),
    OWN("max_wire_smps2", "4"),
    OWN("max_smps_timeout", "600000"),
    OWN("transaction_timeout", "200"),
    OWN("transaction_retries", "3"),
    OWN("long_transaction_timeout", "500"),
    OWN("max_msg_fifo_timeout", "10000"),
    OWN("single_thread", "FALSE"),
    OWN("daemon", "FALSE"),
    OWN("sm_inactive", "FALSE"),
    OWN("exit_on_fatal", "TRUE"),
    OWN("use_optimized_slvl", "FALSE"),
    OWN("suppress_sl2vl_mad_status_errors", "FALSE"),
    OWN("fsync_high_avail_files", "TRUE"),
    OWN("console", "off"),
    OWN("console_port", "10000"),
    OWN("log_file", "/var/log/opensm.log"),
    OWN("log_flags", "3"),
    OWN("log_max_size", "0"),
    OWN("log_prefix", NULL),
    OWN("force_log_flush", "FALSE"),
    OWN("accum_log_file", "TRUE"),
    OWN("dump_files_dir", "/var/log/"),
    OWN("event_db_dump_file", NULL),
    OWN("event_plugin_options", NULL),
    OWN("perfmgr_redir", "TRUE"),
    OWN("perfmgr_sweep_time_s", "180"),
    OWN("perfmgr_max_outstanding_queries", "500"),
    OWN("perfmgr_ignore_cas", "FALSE"),
    OWN("perfmgr_rm_nodes", "TRUE"),
    OWN("perfmgr_log_errors", "TRUE"),
    OWN("perfmgr_query_cpi", "TRUE"),
    OWN("perfmgr_xmit_wait_log", "FALSE"),
    OWN("perfmgr_xmit_wait_threshold", "65535"),
    OWN("cc_max_outstanding_mads", "500"),
};

/* The other options that begin so are all zero unless they are set. */
static const struct opensm_option congestion = {"cc_", "0", CONGESTION, false};

const struct opensm_option *opensm_next_option(const struct opensm_option *option)
{
    option = option != NULL ? option + 1 : options;
    return option < options + ARRAY_SIZE(options) ? option : NULL;
}

const struct opensm_option *opensm_find_option(struct span name)
{
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        if (span_is(name, options[i].name)) {
            return &options[i];
        }
    }
    size_t length = strlen(congestion.name);
    return name.size > length && span_is((struct span){name.at, length}, congestion.name)
               ? &congestion
               : NULL;
}

static bool is_all_zeros(struct span value)
{
    size_t i = 0;
    while (i < value.size && strchr("0x: \t", value.at[i]) != NULL) {
        i++;
    }
    return i == value.size;
}

bool opensm_is_default(const struct opensm_option *option, struct span value)
{
    uint64_t number, usual;
    if (option->usual == NULL || span_is(value, "(null)") || value.size == 0) {
        return span_is(value, "(null)") || value.size == 0;
    }
    if (strcmp(option->usual, "FALSE") == 0) {
        return !span_is(value, "TRUE");
    }
    return option == &congestion ? is_all_zeros(value)
           : span_number(span_of(option->usual), &usual)
               ? span_number(value, &number) && number == usual
               : span_is(value, option->usual);
}

bool opensm_take_option(struct span *rest, struct span *name, struct span *value)
{
    if (!span_take_line(rest, value)) {
        return false;
    }
    *name = span_take_word(value);
    if (value->size >= 2 && (value->at[0] == '"' || value->at[0] == '\'') &&
        value->at[value->size - 1] == value->at[0]) {
        *value = (struct span){value->at + 1, value->size - 2};
    }
    return true;
}

struct span opensm_option_value(struct span text, const char *name)
{
    struct span last = {0};
    for (struct span given, value; opensm_take_option(&text, &given, &value);) {
        last = span_is(given, name) ? value : last;
    }
    return last.size == 0 || span_is(last, "(null)") ? (struct span){0} : last;
}

const char *opensm_handover_obstacle(struct span text)
{
    enum { USUAL_SWEEP_S = 10 };
    struct span on_trap = opensm_option_value(text, "sweep_on_trap");
    struct span interval = opensm_option_value(text, "sweep_interval");
    uint64_t interval_s;
    if (span_is(opensm_option_value(text, "ignore_other_sm"), "TRUE")) {
        return "ignore_other_sm TRUE";
    }
    if (on_trap.at == NULL || span_is(on_trap, "TRUE") || interval.at == NULL ||
        !span_number(interval, &interval_s)) {
        return NULL;
    }
    return interval_s == 0              ? "sweep_on_trap FALSE and sweep_interval 0"
           : interval_s > USUAL_SWEEP_S ? "sweep_on_trap FALSE and a long sweep_interval"
                                        : NULL;
}
