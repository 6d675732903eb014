#include "api/protocol.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/json.h"

int api_address(const char *path, struct sockaddr_un *address, struct error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = strlen(path);
    if (length == 0) {
        return error_set(error, -EINVAL, "the control socket's path is empty");
    }
    if (length >= sizeof(address->sun_path)) {
        return error_set(error, -ENAMETOOLONG,
                         "the control socket's path has %zu bytes, and the limit is %zu: %s",
                         length, sizeof(address->sun_path) - 1, path);
    }
    memcpy(address->sun_path, path, length + 1);
    return 0;
}

void api_put_line(struct buffer *out, const json_t *value)
{
    json_put(out, value);
    buffer_put(out, "\n", 1);
}
