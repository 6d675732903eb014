/* The commands that run outside the simulator, and talk to it. */
#include "sim/program/server.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static int unreachable(const char *socket, int code, struct error *error)
{
    return error_set(error, code, "cannot reach the simulator at %s: %s", socket, strerror(-code));
}

/* The library has the same place relative to the program in the build tree and when installed. */
static int find_library(char path[PATH_MAX], struct error *error)
{
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL) {
        return error_set(error, -ENOENT, "cannot find my own program: %s", strerror(errno));
    }
    char *wanted = xasprintf("%s/%s", dirname(self), PRELOAD_FROM_BIN);
    int result = 0;
    if (realpath(wanted, path) == NULL) {
        result = error_set(error, -ENOENT, "cannot find %s: %s", wanted, strerror(errno));
    } else if (strpbrk(path, " :") != NULL) {
        result = error_set(error, -EINVAL, "cannot preload %s: it has a space or a colon", path);
    }
    free(wanted);
    return result;
}

static void prepend_variable(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *both = xasprintf("%s%s%s", value, old != NULL ? ":" : "", old != NULL ? old : "");
    setenv(name, both, 1);
    free(both);
}

/* OpenSM would otherwise overwrite the LIDs and keys that this machine's own has saved. It makes
 * the folder itself. */
static void redirect_opensm(const char *socket, const struct adapter *adapter)
{
    char *folder = xasprintf("%s.opensm-%016" PRIx64, socket, be64toh(adapter->ca.node_guid));
    const char *given = getenv("OSM_CACHE_DIR");
    setenv("OSM_TMP_DIR", given != NULL ? given : folder, 0);
    setenv("OSM_CACHE_DIR", folder, 0);
    free(folder);
}

int launch_program(const char *socket, const char *host, char **argv, struct error *error)
{
    char library[PATH_MAX], absolute[PATH_MAX]; /* The program may change its directory. */
    if (realpath(socket, absolute) == NULL) {
        return unreachable(socket, -errno, error);
    }
    int result, fd = channel_open(absolute, FRAME_DESCRIBE, host, 0, false, &result);
    if (fd == -ENODEV || fd == -ENOTUNIQ) {
        return explain_missing_node(fd, host, error);
    }
    if (fd < 0) {
        return unreachable(absolute, fd, error);
    }
    struct adapter adapter;
    result = channel_read(fd, &adapter, sizeof(adapter));
    close(fd);
    if (result < 0) {
        return unreachable(absolute, result, error);
    }
    if (find_library(library, error) < 0) {
        return -ENOENT;
    }
    setenv(SOCKET_VARIABLE, absolute, 1);
    setenv(HOST_VARIABLE, adapter.node, 1); /* Which no fault can change. */
    redirect_opensm(absolute, &adapter);
    prepend_variable("LD_PRELOAD", library);
    /* AddressSanitizer otherwise refuses to start behind any preloaded library. */
    prepend_variable("ASAN_OPTIONS", "verify_asan_link_order=0");
    execvp(argv[0], argv);
    return error_set(error, -ENOEXEC, "cannot run %s: %s", argv[0], strerror(errno));
}

/* Returns the exit code, or a negative errno. */
static int print_answer(int fd, struct error *error)
{
    struct buffer body = {0};
    struct frame frame;
    int32_t result;
    while ((result = channel_read(fd, &frame, sizeof(frame))) == 0) {
        body.size = 0;
        result = frame.size <= MAX_FRAME
                     ? channel_read(fd, buffer_extend(&body, frame.size + 1), frame.size)
                     : -EPROTO;
        if (result < 0) {
            break;
        }
        if (frame.type == FRAME_RESULT && frame.size == sizeof(result)) {
            memcpy(&result, body.bytes, sizeof(result));
            break;
        }
        if (frame.type == FRAME_ERROR) {
            error_format(error, "%.*s", (int)frame.size, (char *)body.bytes);
        } else {
            fwrite(body.bytes, 1, frame.size, stdout);
            fflush(stdout);
        }
    }
    buffer_close(&body);
    return result;
}

int launch_command(const char *socket, const struct buffer *words, struct error *error)
{
    int fd = channel_connect(socket);
    if (fd < 0) {
        return unreachable(socket, fd, error);
    }
    int result = channel_send(fd, FRAME_COMMAND, words->bytes, words->size);
    if (result == 0) {
        result = print_answer(fd, error);
    }
    close(fd);
    if (result < 0) {
        return error_set(error, result, "lost the simulator at %s: %s", socket, strerror(-result));
    }
    return result == EXIT_USAGE ? -EINVAL : result;
}
