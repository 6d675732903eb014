/* The real qsmctl, in a scratch directory, against a control socket that this process serves. */
#include "check.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/trace.h"
#include "mad/smp.h"

static struct rig {
    uv_loop_t loop;
    char directory[32];
    struct api_server *server;
    struct trace *trace;
    pid_t child;
    char text[1 << 16];
    struct buffer log;
} rig;

static const struct mad_device host = {.node_guid = 0xa00, .port_guid = 0xa01, .lid = 5};

static void resolve(void *ctx, uint64_t guid, struct mad_device *device)
{
    (void)ctx;
    if (guid == host.node_guid || guid == host.port_guid) {
        *device = host;
    }
}

static void keep_log(void *ctx, enum log_level level, const char *module, const char *line)
{
    (void)level;
    (void)module;
    buffer_put(ctx, line, strlen(line));
    buffer_put(ctx, "\n", 1);
}

static int set_up(void **state)
{
    (void)state;
    struct error error;
    signal(SIGPIPE, SIG_IGN);
    rig = (struct rig){.directory = "/tmp/qsm-ctl-XXXXXX"};
    assert_int_equal(chdir(mkdtemp(rig.directory)), 0);
    log_set_sink(keep_log, &rig.log);
    uv_loop_init(&rig.loop);
    assert_int_equal(api_listen(&rig.loop, "socket", &rig.server, &error), 0);
    rig.trace = trace_new(rig.server, resolve, NULL);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    api_close(rig.server);
    trace_free(rig.trace);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    buffer_close(&rig.log);
    unlink("out");
    unlink("err");
    unlink("file");
    return uv_loop_close(&rig.loop) < 0 || rmdir(rig.directory) < 0 ? -1 : 0;
}

static void turn(void)
{
    uv_run(&rig.loop, UV_RUN_NOWAIT);
    usleep(500);
}

static void start(const char *words)
{
    char *line = xasprintf("exec '" QSMCTL "' --socket socket </dev/null >out 2>err %s", words);
    assert_int_equal(
        posix_spawnp(&rig.child, "sh", NULL, NULL, (char *[]){"sh", "-c", line, NULL}, environ), 0);
    free(line);
}

static int finish(void)
{
    int status;
    while (waitpid(rig.child, &status, WNOHANG) == 0) {
        turn();
    }
    turn();
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

static int run(const char *words)
{
    start(words);
    return finish();
}

static void start_trace(const char *words)
{
    start(words);
    while (!trace_is_on(rig.trace)) {
        turn();
    }
}

static const char *contents(const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    rig.text[fread(rig.text, 1, sizeof(rig.text) - 1, file)] = '\0';
    fclose(file);
    return rig.text;
}

/* The output without the time that begins each line. */
static const char *untimed_output(void)
{
    char *to = rig.text;
    for (const char *line = contents("out"); *line != '\0';) {
        line += strlen("00:00:00.000000Z ");
        size_t length = strcspn(line, "\n") + 1;
        to = (char *)memmove(to, line, length) + length;
        line += length;
    }
    *to = '\0';
    return rig.text;
}

static void expect_failure(const char *words, int status, const char *line)
{
    assert_int_equal(run(words), status);
    assert_string_equal(contents("err"), line);
    assert_string_equal(contents("out"), "");
}

/* A directed Get and its answer, whose TID the kernel has changed. */
static void exchange(uint16_t attribute, uint32_t tid, const struct mad_device *device, bool lost)
{
    uint8_t bytes[MAD_SIZE];
    struct mad_packet packet = {.bytes = bytes, .size = sizeof(bytes)};
    struct mad_smp smp = {.base_version = 1,
                          .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                          .class_version = 1,
                          .method = UMAD_METHOD_GET,
                          .hop_count = 1,
                          .tid = tid,
                          .attribute = attribute,
                          .m_key = 0x7365637265742121,
                          .initial_path = {0, 3}};
    mad_smp_encode(&smp, bytes);
    trace_sent(rig.trace, &packet, device);
    smp.tid |= UINT64_C(7) << 32;
    if (!lost) {
        mad_smp_make_reply(&smp, 0);
    }
    mad_smp_encode(&smp, bytes);
    packet.timed_out = lost;
    trace_received(rig.trace, &packet);
}

static void bad_usage_gets_one_line_and_status_2(void **state)
{
    (void)state;
    expect_failure("", 2, "qsmctl: no command given (see qsmctl --help)\n");
    expect_failure("frob", 2, "qsmctl: unknown command \"frob\" (see qsmctl --help)\n");
    expect_failure("--frob trace", 2, "qsmctl: unknown option --frob (see qsmctl --help)\n");
    expect_failure("trace -xy", 2, "qsmctl: unknown option -x (see qsmctl trace --help)\n");
    expect_failure("trace --lid", 2, "qsmctl: --lid needs a value (see qsmctl trace --help)\n");
    expect_failure(
        "trace --lid x", 2,
        "qsmctl: \"x\" is no LID: give a number from 1 to 65534 (see qsmctl trace --help)\n");
}

static void a_failure_gets_one_line_and_status_1(void **state)
{
    (void)state;
    expect_failure("status", 1,
                   "qsmctl: qsmd has no command \"status\": if it runs an older release than "
                   "qsmctl, restart it\n");
    expect_failure("--socket absent trace --write file", 1,
                   "qsmctl: no qsmd is listening on absent\n");
    expect_failure("decode file", 1, "qsmctl: cannot open file: No such file or directory\n");
    expect_failure("decode", 1, "qsmctl: standard input: there is no MAD in it\n");
    expect_failure("--help >/dev/full", 1,
                   "qsmctl: cannot write the output: No space left on device\n");
}

static void help_version_and_decode_need_no_daemon(void **state)
{
    (void)state;
    assert_int_equal(run("--version"), 0);
    assert_string_equal(contents("out"), "qsmctl " QSM_VERSION "\n");
    assert_int_equal(run("--help"), 0);
    assert_non_null(strstr(contents("out"), "\n  decode "));
    assert_int_equal(run("trace --help"), 0);
    assert_non_null(strstr(contents("out"), "--write FILE"));
    assert_int_equal(run("--socket absent decode --brief 01 04 01 01 00000000 000000000000002a "
                         "0012 0000 00000000"),
                     0);
    assert_string_equal(contents("out"), "PerfGet(PortCounters) tid 0x2a\n");
}

static void a_trace_of_one_device_follows_directed_routes_and_its_lid(void **state)
{
    (void)state;
    start_trace("trace --guid 0xa00 --count 3");
    exchange(UMAD_SM_ATTR_PKEY_TABLE, 1, &(struct mad_device){.node_guid = 0xb00}, false);
    exchange(UMAD_SM_ATTR_PKEY_TABLE, 2, &host, false);
    uint8_t query[MAD_SIZE] = {1, 3, 2, 1, [17] = 1};
    trace_received(rig.trace,
                   &(struct mad_packet){.peer.lid = 6, .bytes = query, .size = MAD_SIZE});
    trace_received(rig.trace,
                   &(struct mad_packet){.peer.lid = 5, .bytes = query, .size = MAD_SIZE});
    assert_int_equal(finish(), 0);
    assert_string_equal(untimed_output(),
                        "sent 0x0000000000000a01 SubnGet(P_KeyTable) path 0,3 tid 0x2\n"
                        "recv 0x0000000000000a01 SubnGetResp(P_KeyTable) path 0,3 tid 0x2\n"
                        "recv SubnAdmGet(ClassPortInfo) lid 5 tid 0x0\n");
    assert_false(trace_is_on(rig.trace));
}

static void a_capture_decodes_to_what_was_traced_and_is_never_overwritten(void **state)
{
    (void)state;
    start_trace("trace --write file --count 4");
    exchange(UMAD_SM_ATTR_PKEY_TABLE, 1, NULL, false);
    exchange(UMAD_SM_ATTR_NODE_INFO, 2, NULL, true);
    assert_int_equal(finish(), 0);
    expect_failure("trace --write file", 1, "qsmctl: cannot create file: File exists\n");

    assert_int_equal(run("decode --brief <file"), 0);
    assert_string_equal(untimed_output(), "sent SubnGet(P_KeyTable) path 0,3 tid 0x1\n"
                                          "recv SubnGetResp(P_KeyTable) path 0,3 tid 0x1\n"
                                          "sent SubnGet(NodeInfo) path 0,3 tid 0x2\n"
                                          "lost SubnGet(NodeInfo) tid 0x2 [timed out]\n");
    assert_int_equal(run("decode --errors --brief file"), 0);
    assert_string_equal(untimed_output(), "lost SubnGet(NodeInfo) tid 0x2 [timed out]\n");
}

static void a_reader_that_falls_behind_is_told_what_it_missed(void **state)
{
    (void)state;
    enum { EXCHANGES = 10000 };
    start_trace("trace");
    /* The loop does not turn meanwhile, so nothing is written. */
    for (uint32_t tid = 0; tid < EXCHANGES; tid++) {
        exchange(UMAD_SM_ATTR_NODE_INFO, tid, NULL, true);
    }
    while (strstr(contents("err"), "fell behind\n") == NULL) {
        turn();
    }
    long dropped = strtol(strstr(rig.text, "\nqsmctl: ") + strlen("\nqsmctl: "), NULL, 10),
         shown = 0;
    kill(rig.child, SIGTERM);
    finish();
    FILE *out = fopen("out", "r");
    for (int c; (c = getc(out)) != EOF;) {
        shown += c == '\n';
    }
    fclose(out);
    assert_true(shown > 0 && dropped > 0);
    assert_int_equal(shown + dropped, 2 * EXCHANGES);
}

static void the_log_takes_a_limited_trace_until_it_is_turned_off(void **state)
{
    (void)state;
    assert_int_equal(run("trace --log on --errors"), 0);
    for (uint32_t tid = 1; tid <= 20000; tid++) {
        exchange(UMAD_SM_ATTR_NODE_INFO, tid, &host, true);
    }
    assert_int_equal(run("trace --log off"), 0);
    assert_false(trace_is_on(rig.trace));
    buffer_put(&rig.log, "", 1);
    const char *log = (const char *)rig.log.bytes;
    assert_non_null(
        strstr(log, "on\nlost 0x0000000000000a01 SubnGet(NodeInfo) tid 0x1 [timed out]\nlost "));
    assert_non_null(strstr(log, "packets, beyond the limit of 200 a second\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(bad_usage_gets_one_line_and_status_2, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_failure_gets_one_line_and_status_1, set_up, tear_down),
        cmocka_unit_test_setup_teardown(help_version_and_decode_need_no_daemon, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_trace_of_one_device_follows_directed_routes_and_its_lid,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            a_capture_decodes_to_what_was_traced_and_is_never_overwritten, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_reader_that_falls_behind_is_told_what_it_missed, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(the_log_takes_a_limited_trace_until_it_is_turned_off,
                                        set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
