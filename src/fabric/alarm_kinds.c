#include "fabric/alarm_kinds.h"

#include "base/util.h"

static const struct alarm_kind kinds[] = {
    {"adaptive_routing", ALARM_WARNING,
     "Shadow mode has found switches that route adaptively. A takeover ends that and rewrites "
     "their tables, which loses packets for a moment.",
     "In the present manager, set routing_engine to updn and shield_mode to 0. Or accept the loss "
     "with \"qsmctl takeover --force\"."},
    {"adaptive_routing_on", ALARM_WARNING,
     "A switch still routes adaptively or by private tables, although qsm has told it to stop. It "
     "may use paths that qsm has given up.",
     "Reboot the switch."},
    {"cable_failing", ALARM_WARNING,
     "A cable keeps having physical errors, or keeps dropping. The alarm says whether qsm has "
     "drained it, or why not.",
     "Reseat, clean or replace the cable, and then run \"qsmctl mended\". If it leads to a host, "
     "keep jobs off that host until then."},
    {"cannot_reregister", ALARM_WARNING,
     "A host may have lost its multicast joins, and its adapter lacks ClientReregister, so qsm "
     "cannot make it join again.",
     "Restart the host's IPoIB interface, or reset its link."},
    {"damaged_files", ALARM_WARNING,
     "A member found damaged files in its data directory, set them aside, and rebuilt them.",
     "Check that member's disk, and then delete the folder that the alarm names."},
    {"deaf_manager", ALARM_WARNING,
     "The imported opensm.conf has a setting with which OpenSM never hands the fabric over.",
     "Change that setting, restart OpenSM and import again. Or stop OpenSM as you take over."},
    {"degraded_master", ALARM_CRITICAL,
     "A member runs the fabric, or part of it, without a quorum. It refuses every edit, and what "
     "it decides is only in its memory.",
     "Bring back a majority of the members. If the fabric has split, mend it."},
    {"disk_full", ALARM_CRITICAL,
     "A member's disk is full. Its writes wait, and it cannot lead until there is room.",
     "Make room in that member's data directory. It carries on by itself."},
    {"drain_in_use", ALARM_WARNING,
     "A drained cable or switch carries traffic again, because a later failure has left a host no "
     "other way.",
     "Do not pull that cable or switch. Mend the failure, and the drain takes effect again."},
    {"drained_switch_down", ALARM_WARNING,
     "A switch that was drained has left the fabric, as it does while it is serviced.",
     "When it is back, run \"qsmctl undrain\". If it is gone for good, run \"qsmctl "
     "forget-links\"."},
    {"duplicate_guid", ALARM_WARNING,
     "Two ports have the same GUID. The first keeps working, and the second stays in Init.",
     "Remove one of the two devices, or give it another GUID."},
    {"flapping_link", ALARM_WARNING,
     "A link keeps dropping, so qsm leaves it unused for a while, and for longer each time.",
     "Reseat or replace the cable. \"qsmctl port release\" then ends the wait."},
    {"floating_lid", ALARM_WARNING,
     "The setting floating_lid is on and cannot be followed, so takeovers keep the members' LIDs "
     "and tell every host.",
     "Remove the cause that the alarm names, or run \"qsmctl settings set floating_lid FALSE\"."},
    {"foreign_sm_key", ALARM_WARNING,
     "Another subnet manager has a different SM_Key. qsm and that manager cannot agree on which is "
     "master.",
     "Stop that manager, or give qsm its key with \"qsmctl keys\"."},
    {"ipoib_refused", ALARM_WARNING,
     "Hosts keep asking to join the IPoIB broadcast group of a partition, and are refused. Their "
     "IPoIB interface stays down.",
     "Give the partition the flag ipoib, or an MTU and a rate that these hosts reach. If they do "
     "not belong in it, remove their interface for it."},
    {"keys_held", ALARM_WARNING,
     "The partition policy may be out of date, as after a restore, another master or a lost "
     "quorum. qsm changes no running port's P_Keys, and new ports get only the limited default "
     "key.",
     "With a quorum, look at \"qsmctl partition diff\". Then run \"qsmctl partition confirm\" if "
     "the policy is right, or \"qsmctl partition adopt\" if the fabric is."},
    {"loaded_routes", ALARM_WARNING,
     "The forwarding tables that were loaded from a file no longer fit the fabric. qsm mends the "
     "routes, and installs those tables again once they fit.",
     "Mend the fabric or load new tables. \"qsmctl routes rebalance\" returns to qsm's own "
     "routes."},
    {"locked_out", ALARM_CRITICAL,
     "A member's own port does not answer, or rejects every M_Key that the member knows. That "
     "member cannot be master.",
     "Load the port's key with \"qsmctl keys --try FILE\", or reset the adapter."},
    {"manager_not_allowed", ALARM_CRITICAL,
     "A subnet manager that is not allowed runs on a guarded fabric. qsm stays master, and undoes "
     "whatever that manager has written.",
     "Stop it on the host that the alarm names, or cut that host off with \"qsmctl port "
     "disable\"."},
    {"member_in_tenant", ALARM_CRITICAL,
     "A member of the cluster runs on a tenant's host. Its port is a full member of the default "
     "partition, so that host reaches every tenant.",
     "Take the host out of the tenant with \"qsmctl tenant remove\", or replace the member."},
    {"mute_switch", ALARM_CRITICAL,
     "A switch has its links up, and answers no management packet. If it has hosts, it keeps "
     "forwarding with its old tables for as long as that harms nobody else. Otherwise qsm routes "
     "around it.",
     "Reboot the switch, at a time that suits its hosts. If it has an M_Key that qsm lacks, load "
     "that with \"qsmctl keys --try FILE\"."},
    {"no_handover", ALARM_WARNING,
     "qsm was told to take over, and the foreign master has not handed the fabric over.",
     "Stop the foreign master. qsm takes over about 3 seconds later."},
    {"no_lids_left", ALARM_CRITICAL,
     "Every unicast LID belongs to a port that is present or pinned, so new ports stay down.",
     "Lower the setting lmc, or unpin the LIDs of ports that are gone."},
    {"pkey_table_full", ALARM_WARNING,
     "The policy gives a port more P_Keys than its table holds, so the port lacks some of its "
     "partitions.",
     "Take the port out of some partitions."},
    {"rebuilding", ALARM_WARNING,
     "A member has lost its log. It does not vote until it has copied the leader's.",
     "Keep the other members running until it has."},
    {"removal_out_of_reach", ALARM_CRITICAL,
     "A host has lost a P_Key while its switch is out of reach. It may still use that key with the "
     "hosts on its side.",
     "Reconnect the switch. If the host is gone for good, run \"qsmctl lid forget\" for it."},
    {"removal_unconfirmed", ALARM_CRITICAL,
     "A running port has not confirmed that it lost a P_Key. Its switch port blocks that key, if "
     "the switch has answered.",
     "Reset the host, or cut it off with \"qsmctl port disable\". Until then, do not give it to "
     "another tenant."},
    {"replicas_differ", ALARM_CRITICAL,
     "Two members hold different states after the same entry of the log. One that differs from a "
     "majority is rebuilt by itself.",
     "If the alarm stands, take a backup through each member, and compare them."},
    {"routing_choice", ALARM_WARNING,
     "The fabric has changed so that the chosen routing engine or roots cannot be used. qsm has "
     "routed its own way.",
     "Mend the fabric and run \"qsmctl routes rebalance\", or choose again with \"qsmctl routes "
     "engine\" or \"qsmctl routes roots\"."},
    {"several_planes", ALARM_WARNING,
     "An adapter has several ports with one GUID, as on an XDR fabric of several planes. qsm can "
     "manage only one plane.",
     "Keep the present manager for this fabric."},
    {"silent_device", ALARM_WARNING,
     "A device does not answer, or rejects the M_Key. qsm tries it again every 10 seconds. A host "
     "whose link stays Active keeps its routes.",
     "Reset the device, or load its key with \"qsmctl keys --try FILE\"."},
    {"small_switch", ALARM_WARNING,
     "A switch's forwarding table is too small for the LIDs in use. Routes go around it, and hosts "
     "that have no other way cannot reach the higher LIDs.",
     "Replace the switch with a larger one, or take it out."},
    {"stale_peers", ALARM_WARNING,
     "A member was started with a list of peers that are no longer the cluster's members.",
     "Copy \"peers\" from \"qsmctl status --json\" into that member's qsmd.conf, and restart it "
     "when it suits."},
    {"stalled", ALARM_CRITICAL,
     "A member's work has waited for more than 3 seconds, for a disk, a cluster link or a device.",
     "Mend the disk, link or device that the alarm names. If it waits for routes or speaks of a "
     "flood of queries, give that machine more processor time."},
    {"switch_down", ALARM_CRITICAL,
     "A switch has left the fabric, and all its cables have lost their signal. The alarm counts "
     "those cables, and the hosts and switches that are cut off with it. It ends when the switch "
     "is back or has been replaced.",
     "Check the switch's power, and then its cables. If you have replaced it, plug in what "
     "\"qsmctl links state=failed\" lists. If it is gone for good, run \"qsmctl forget-links\"."},
    {"tokens_suspended", ALARM_WARNING,
     "The cluster was restored from a backup, which cannot know what tokens were revoked after it. "
     "The API refuses all of its tokens.",
     "List them with \"qsmctl token\", and give each \"qsmctl token resume\" or \"qsmctl token "
     "revoke\"."},
    {"trap_storm", ALARM_WARNING,
     "A device keeps sending traps. qsm reads it at most once a second.",
     "For traps 128 to 131, check the device's cables. For traps 256 to 259, find the host that "
     "uses a wrong key."},
    {"virtual_ports", ALARM_WARNING,
     "Another manager has set up virtual ports, which qsm does not manage. A takeover drops their "
     "routes.",
     "Move their virtual machines and containers away before a takeover. Afterwards, run \"qsmctl "
     "rescan\"."},
};

const struct alarm_kind *alarm_kind_at(size_t index)
{
    return index < ARRAY_SIZE(kinds) ? &kinds[index] : NULL;
}

const struct alarm_kind *alarm_kind(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(kinds[i].name, name) == 0) {
            return &kinds[i];
        }
    }
    return NULL;
}

const char *alarm_severity_name(enum alarm_severity severity)
{
    return severity == ALARM_CRITICAL ? "critical" : "warning";
}
