#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"
#include "raft/peers.h"

#define KEY "AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8=" /* The bytes 0 to 31. */

static struct error error;

static void expect_error(const char *cause)
{
    if (strstr(error.text, cause) == NULL) {
        fail_msg("'%s' does not say '%s'", error.text, cause);
    }
}

static void members_are_sorted_whatever_their_order_and_spacing(void **state)
{
    (void)state;
    struct peers peers;
    const char *list = " c=sm-3.example:7, a = 10.0.0.1:65535 ,b=[fe80::1%ib0]:7,";
    assert_int_equal(peers_parse(list, "b", &peers, &error), 0);
    assert_int_equal(peers.n_members, 3);
    assert_int_equal(peers.self, 1);
    assert_string_equal(peers.hosts[0], "10.0.0.1");
    assert_int_equal(peers.ports[0], 65535);
    assert_string_equal(peers.hosts[1], "fe80::1%ib0");
    assert_string_equal(peers.names[2], "c");
    assert_int_equal(peers_find(&peers, "d"), CLUSTER_NOBODY);
    peers_close(&peers);
}

static void a_bad_list_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "does not list this member, 'a'"},
        {"b=h:1,c=h:2", "does not list this member, 'a'"},
        {"a=h:1,a=h:2", "lists 'a' twice"},
        {"a=h:1,b=H:1", "'a' and 'b' the same address"},
        {"a=h:0", "bad port '0'"},
        {"a=h:65536", "bad port"},
        {"a=h:http", "bad port"},
        {"a=h", "is not NAME=HOST:PORT"},
        {"h:1", "is not NAME=HOST:PORT"},
        {"a=[::1]", "is not NAME=HOST:PORT"},
        {"a=h:1 b=h:2", "commas go between members"},
        {"a=::1:7", "IPv6 address in brackets"},
        {"a=[h]:7", "bad host"},
        {"a=:7", "bad host"},
        {"=h:1", "bad member name ''"},
        {"a\033b=h:1", "bad member name 'a?b'"},
        {"a=h:1,b=h:2,c=h:3,d=h:4,e=h:5,f=h:6,g=h:7,h=h:8", "more than 7 members"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct peers peers;
        assert_int_equal(peers_parse(cases[i][0], "a", &peers, &error), -EINVAL);
        expect_error(cases[i][1]);
    }
}

static int read_key(const char *text, uint8_t key[PEERS_KEY_SIZE])
{
    char path[64];
    int fd = memfd_create("key", 0);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    int status = peers_read_key(path, key, &error);
    close(fd);
    return status;
}

static void a_key_survives_editors(void **state)
{
    (void)state;
    static const char *const texts[] = {KEY, KEY "\r\n", "\xef\xbb\xbf" KEY "\n",
                                        "\n\n \t" KEY "  \n\n"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        uint8_t key[PEERS_KEY_SIZE] = {0};
        assert_int_equal(read_key(texts[i], key), 0);
        for (size_t j = 0; j < sizeof key; j++) {
            assert_int_equal(key[j], j);
        }
    }
}

static void a_bad_key_is_refused_with_its_cause(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {" \n", "is empty"},
        {"c2hvcnQ=\n", "too short: 5 bytes"},
        {"AAAA" KEY, "too long: 35 bytes"},
        {"not a key!\n", "not base64"},
        {KEY "\n" KEY "\n", "not base64"},
    };
    uint8_t key[PEERS_KEY_SIZE];
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_int_equal(read_key(cases[i][0], key), -EINVAL);
        expect_error(cases[i][1]);
    }
    assert_int_equal(peers_read_key("/nonexistent/key", key, &error), -ENOENT);
    expect_error("cannot read cluster key /nonexistent/key");
    assert_int_equal(peers_read_key("/", key, &error), -EISDIR);
    assert_int_equal(peers_read_key("/dev/zero", key, &error), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_sorted_whatever_their_order_and_spacing),
        cmocka_unit_test(a_bad_list_is_refused_with_its_cause),
        cmocka_unit_test(a_key_survives_editors),
        cmocka_unit_test(a_bad_key_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
