/* The server runs on this thread, and its clients are plain sockets that never block. */
#include "check.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/client.h"
#include "api/server.h"

static struct rig {
    uv_loop_t loop;
    char directory[32], path[48];
    struct api_server *server;
    struct api_call *held;
    unsigned n_hangups, n_drains;
    struct error error;
    struct buffer answer;
} rig;

static void on_size(void *ctx, struct api_call *call, json_t *request)
{
    (void)ctx;
    api_stream(call, json_string("counting"));
    api_reply(call, json_integer((json_int_t)json_string_length(json_object_get(request, "text"))));
}

static void count(void *counter)
{
    ++*(unsigned *)counter;
}

static void on_hold(void *ctx, struct api_call *call, json_t *request)
{
    (void)ctx;
    (void)request;
    rig.held = call;
    api_on_hangup(call, count, &rig.n_hangups);
    api_on_drained(call, count, &rig.n_drains);
}

static int set_up(void **state)
{
    (void)state;
    signal(SIGPIPE, SIG_IGN);
    rig = (struct rig){.directory = "/tmp/qsm-api-XXXXXX"};
    assert_non_null(mkdtemp(rig.directory));
    snprintf(rig.path, sizeof(rig.path), "%s/socket", rig.directory);
    uv_loop_init(&rig.loop);
    assert_int_equal(api_listen(&rig.loop, rig.path, &rig.server, &rig.error), 0);
    api_register(rig.server, "size", on_size, NULL);
    api_register(rig.server, "hold", on_hold, NULL);
    return 0;
}

static void close_server(void)
{
    api_close(rig.server);
    rig.server = NULL;
    uv_run(&rig.loop, UV_RUN_DEFAULT);
}

/* The directory can be removed only if closing has removed the socket. */
static int tear_down(void **state)
{
    (void)state;
    close_server();
    buffer_close(&rig.answer);
    return uv_loop_close(&rig.loop) < 0 || rmdir(rig.directory) < 0 ? -1 : 0;
}

static void turn(void)
{
    uv_run(&rig.loop, UV_RUN_NOWAIT);
}

/* Returns false if the server hung up first. */
static bool say(int fd, const char *text, size_t size)
{
    for (size_t sent = 0; sent < size; turn()) {
        ssize_t n = write(fd, text + sent, size - sent);
        if (n < 0 && errno != EAGAIN) {
            return false;
        }
        sent += (size_t)MAX(n, 0);
    }
    return true;
}

static int dial(const char *text)
{
    struct sockaddr_un address;
    api_address(rig.path, &address, &rig.error);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
    assert_int_equal(connect(fd, (struct sockaddr *)&address, sizeof(address)), 0);
    turn();
    say(fd, text, strlen(text));
    return fd;
}

/* All that the server says until it hangs up. */
static const char *answer(int fd)
{
    rig.answer.size = 0;
    for (;; turn()) {
        char bytes[1 << 16];
        ssize_t size = read(fd, bytes, sizeof(bytes));
        if (size == 0 || (size < 0 && errno != EAGAIN)) {
            break;
        }
        buffer_put(&rig.answer, bytes, (size_t)MAX(size, 0));
    }
    close(fd);
    buffer_put(&rig.answer, "", 1);
    return (const char *)rig.answer.bytes;
}

static void expire(uv_handle_t *handle, void *arg)
{
    (void)arg;
    uv_timer_t *timer = (uv_timer_t *)handle;
    if (handle->type == UV_TIMER && uv_is_active(handle)) {
        uv_timer_start(timer, timer->timer_cb, 0, uv_timer_get_repeat(timer));
    }
}

static void let_a_stall_pass(void)
{
    uv_walk(&rig.loop, expire, NULL);
    turn();
}

static void a_request_may_come_in_pieces(void **state)
{
    (void)state;
    int fd = dial("{\"command\": \"size\", ");
    const char *rest = "\"text\": \"abc\"}\r\nignored\n";
    say(fd, rest, strlen(rest));
    assert_string_equal(answer(fd), "{\"item\":\"counting\"}\n{\"result\":3}\n");
}

static void a_bad_request_gets_its_cause(void **state)
{
    (void)state;
    assert_non_null(
        strstr(answer(dial("status\n")), "{\"error\":\"the request is not a JSON object: "));
    assert_non_null(strstr(answer(dial("{\"\xff\"\n")), "is not a JSON object"));
    assert_string_equal(answer(dial("[1]\n")), "{\"error\":\"the request names no command\"}\n");
    assert_string_equal(answer(dial("{\"command\": \"x\\u001b\"}\n")),
                        "{\"error\":\"qsmd has no command \\\"x?\\\"\"}\n");
}

static void a_handler_may_answer_later_even_if_nobody_is_left(void **state)
{
    (void)state;
    int fd = dial("{\"command\": \"hold\"}\n");
    let_a_stall_pass();
    api_fail(rig.held, "no %s", "quorum");
    assert_string_equal(answer(fd), "{\"error\":\"no quorum\"}\n");
    assert_int_equal(rig.n_hangups, 0);

    close(dial("{\"command\": \"hold\"}\n"));
    turn();
    assert_int_equal(rig.n_hangups, 1);
    assert_false(api_can_stream(rig.held));
    api_reply(rig.held, json_object());

    fd = dial("{\"command\": \"hold\"}\n");
    close_server();
    assert_int_equal(rig.n_hangups, 2);
    api_reply(rig.held, json_object());
    assert_string_equal(answer(fd), "");
}

static void fill_backlog(void)
{
    char *text = xasprintf("%10000s", "");
    while (api_can_stream(rig.held)) {
        api_stream(rig.held, json_string(text));
        turn();
    }
    free(text);
}

static void a_slow_reader_has_a_bounded_backlog(void **state)
{
    (void)state;
    int fd = dial("{\"command\": \"hold\"}\n");
    fill_backlog();
    api_stream(rig.held, json_string("lost"));
    let_a_stall_pass();
    api_reply(rig.held, NULL);
    const char *text = answer(fd);
    assert_in_range(strlen(text), API_MAX_BACKLOG / 2, 2 * API_MAX_BACKLOG);
    assert_null(strstr(text, "lost"));
    assert_non_null(strstr(text, "{\"result\":null}\n"));
    assert_true(rig.n_drains > 0);
}

static void stalled_clients_are_hung_up_on(void **state)
{
    (void)state;
    int deaf = dial("{\"command\": \"hold\"}\n"), mute = dial("{");
    fill_backlog();
    api_reply(rig.held, NULL);
    let_a_stall_pass();
    assert_non_null(strstr(answer(mute), "did not end with a newline within 10 seconds"));
    assert_null(strstr(answer(deaf), "result"));
}

static void one_client_too_many_is_told_so(void **state)
{
    (void)state;
    int fds[API_MAX_CLIENTS];
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
        fds[i] = dial("");
    }
    assert_string_equal(answer(dial("")),
                        "{\"error\":\"qsmd already has its limit of 64 clients\"}\n");
    for (size_t i = 0; i < ARRAY_SIZE(fds); i++) {
        close(fds[i]);
    }
    turn();
    assert_non_null(strstr(answer(dial("{\"command\": \"size\"}\n")), "{\"result\":0}"));
}

static void an_endless_request_is_refused_at_the_limit(void **state)
{
    (void)state;
    static const char zeros[1 << 20];
    int fd = dial("");
    size_t sent = 0;
    while (say(fd, zeros, sizeof(zeros))) {
        sent += sizeof(zeros);
    }
    assert_int_equal(sent, API_MAX_LINE);
    assert_non_null(strstr(answer(fd), "longer than the limit of 128 MiB"));
}

static void only_owner_and_group_may_connect_whatever_the_umask(void **state)
{
    (void)state;
    const mode_t masks[] = {0, 077};
    for (size_t i = 0; i < ARRAY_SIZE(masks); i++) {
        close_server();
        mode_t old = umask(masks[i]);
        assert_int_equal(api_listen(&rig.loop, rig.path, &rig.server, &rig.error), 0);
        umask(old);
        struct stat found;
        assert_int_equal(stat(rig.path, &found), 0);
        assert_int_equal(found.st_mode & 07777, 0660);
    }
}

static void only_a_stale_socket_is_replaced(void **state)
{
    (void)state;
    struct api_server *other;
    assert_int_equal(api_listen(&rig.loop, rig.path, &other, &rig.error), -EADDRINUSE);
    assert_non_null(strstr(answer(dial("{\"command\": \"size\"}\n")), "result"));

    unlink(rig.path);
    close(creat(rig.path, 0600));
    close_server();
    assert_int_equal(api_listen(&rig.loop, rig.path, &other, &rig.error), -EEXIST);
    assert_int_equal(unlink(rig.path), 0);

    struct sockaddr_un address;
    api_address(rig.path, &address, &rig.error);
    int dead = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(dead, (struct sockaddr *)&address, sizeof(address)), 0);
    close(dead);
    assert_int_equal(api_listen(&rig.loop, rig.path, &rig.server, &rig.error), 0);
}

static void an_impossible_path_is_refused(void **state)
{
    (void)state;
    struct api_server *other;
    char path[160];
    snprintf(path, sizeof(path), "%s/%0100d", rig.directory, 0);
    assert_int_equal(api_listen(&rig.loop, path, &other, &rig.error), -ENAMETOOLONG);
    assert_non_null(strstr(rig.error.text, "has 120 bytes, and the limit is 107"));
    snprintf(path, sizeof(path), "%s/missing/socket", rig.directory);
    assert_int_equal(api_listen(&rig.loop, path, &other, &rig.error), -ENOENT);
}

struct client_run {
    json_t *request, *result;
    unsigned n_items;
    int rc;
    _Atomic bool done;
};

static int count_item(void *ctx, json_t *item, struct error *error)
{
    (void)error;
    ((struct client_run *)ctx)->n_items += json_is_string(item);
    return 0;
}

static void run_client(void *arg)
{
    struct client_run *run = arg;
    struct api_client client = {.path = rig.path, .item = count_item, .ctx = run};
    run->rc = api_request(&client, run->request, &run->result, &rig.error);
    run->done = true;
}

static void the_client_sends_a_long_request_and_gets_items_and_the_result(void **state)
{
    (void)state;
    char *text = xasprintf("%1000000s", "");
    struct client_run run = {.request = json_pack("{s:s, s:s}", "command", "size", "text", text)};
    uv_thread_t thread;
    uv_thread_create(&thread, run_client, &run);
    for (; !run.done; usleep(100)) {
        turn();
    }
    uv_thread_join(&thread);
    assert_int_equal(run.rc, 0);
    assert_int_equal(run.n_items, 1);
    assert_int_equal(json_integer_value(run.result), 1000000);
    json_decref(run.request);
    json_decref(run.result);
    free(text);
}

static void the_client_gives_up_on_a_silent_or_absent_daemon(void **state)
{
    (void)state;
    struct api_client client = {.path = rig.path, .timeout_s = 1};
    json_t *request = json_object(), *result;
    assert_int_equal(api_request(&client, request, &result, &rig.error), -ETIMEDOUT);
    close_server();
    assert_int_equal(api_request(&client, request, &result, &rig.error), -ENOENT);
    assert_non_null(strstr(rig.error.text, "no qsmd is listening on /tmp/"));
    json_decref(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_request_may_come_in_pieces, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_bad_request_gets_its_cause, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_handler_may_answer_later_even_if_nobody_is_left, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_slow_reader_has_a_bounded_backlog, set_up, tear_down),
        cmocka_unit_test_setup_teardown(stalled_clients_are_hung_up_on, set_up, tear_down),
        cmocka_unit_test_setup_teardown(one_client_too_many_is_told_so, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_endless_request_is_refused_at_the_limit, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(only_owner_and_group_may_connect_whatever_the_umask, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(only_a_stale_socket_is_replaced, set_up, tear_down),
        cmocka_unit_test_setup_teardown(an_impossible_path_is_refused, set_up, tear_down),
        cmocka_unit_test_setup_teardown(
            the_client_sends_a_long_request_and_gets_items_and_the_result, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_client_gives_up_on_a_silent_or_absent_daemon, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
