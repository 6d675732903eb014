/* The files that edits send and exports write. */
#include <iconv.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/text.h"
#include "ctl/edit.h"
#include "policy/scan.h"

/* Stops once there is too much, so that a pipe without end is refused too. */
static int read_all(FILE *in, struct buffer *bytes)
{
    enum { STEP = 1 << 16 };
    struct stat info;
    if (fstat(fileno(in), &info) == 0 && info.st_size > POLICY_MAX_FILE_SIZE) {
        return -EFBIG;
    }
    while (!feof(in) && !ferror(in) && bytes->size <= POLICY_MAX_FILE_SIZE) {
        size_t count = fread(buffer_extend(bytes, STEP), 1, STEP, in);
        bytes->size -= STEP - count;
    }
    return ferror(in) ? -errno : bytes->size > POLICY_MAX_FILE_SIZE ? -EFBIG : 0;
}

/* Windows saves "Unicode" as UTF-16, and says so with a byte-order mark. */
static int convert_utf16(struct buffer *bytes)
{
    if (bytes->size < 2 ||
        (!bytes_equal(bytes->bytes, "\xFF\xFE", 2) && !bytes_equal(bytes->bytes, "\xFE\xFF", 2))) {
        return 0;
    }
    struct buffer wide = *bytes;
    *bytes = (struct buffer){0};
    size_t left = wide.size, room = wide.size * 2;
    char *from = (char *)wide.bytes, *to = (char *)buffer_extend(bytes, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    int rc = (intptr_t)converter == -1 ? -errno : 0;
    if (rc == 0) {
        rc = iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? -EILSEQ : 0;
        iconv_close(converter);
    }
    bytes->size -= room;
    buffer_close(&wide);
    return rc;
}

int ctl_put_file(struct invocation *invocation, const char *key, const char *path)
{
    bool is_input = strcmp(path, "-") == 0;
    FILE *in = is_input ? stdin : fopen(path, "rbe");
    struct buffer bytes = {0};
    int rc = in != NULL ? read_all(in, &bytes) : -errno;
    rc = rc < 0 ? rc : convert_utf16(&bytes);
    if (in != NULL && !is_input) {
        fclose(in);
    }
    if (rc == 0) {
        char name[200];
        size_t length = strlen(path);
        snprintf(name, sizeof(name), "%s",
                 is_input ? "standard input" : path + length - MIN(length, sizeof(name) - 1));
        text_make_plain(name);
        json_object_set_new(invocation->request, key,
                            json_pack("{s:s, s:o}", "name", name, "bytes", api_pack_bytes(&bytes)));
    }
    buffer_close(&bytes);
    return rc == 0        ? CTL_OK
           : rc == -EFBIG ? ctl_fail("%s is larger than 64 MB", path)
                          : ctl_fail("cannot read %s: %s", path, strerror(-rc));
}

bool ctl_write_bytes(const json_t *bytes, FILE *out)
{
    struct buffer plain = {0};
    errno = EBADMSG;
    bool written = api_unpack_bytes(bytes, &plain) &&
                   (plain.size == 0 || fwrite(plain.bytes, plain.size, 1, out) == 1) &&
                   fflush(out) == 0;
    buffer_close(&plain);
    return written;
}
