#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"

int file_read(FILE *file, size_t limit, struct buffer *bytes)
{
    enum { STEP = 1 << 16 };
    struct stat info;
    if (fstat(fileno(file), &info) == 0 && S_ISREG(info.st_mode) && (size_t)info.st_size > limit) {
        return -EFBIG;
    }
    while (!feof(file) && !ferror(file) && bytes->size <= limit) {
        size_t count = fread(buffer_extend(bytes, STEP), 1, STEP, file);
        bytes->size -= STEP - count;
    }
    return ferror(file) ? -errno : bytes->size > limit ? -EFBIG : 0;
}

int file_read_text(FILE *file, size_t limit, struct buffer *bytes)
{
    int rc = file_read(file, limit, bytes);
    if (rc < 0 || bytes->size < 2 ||
        (!bytes_equal(bytes->bytes, "\xFF\xFE", 2) && !bytes_equal(bytes->bytes, "\xFE\xFF", 2))) {
        return rc;
    }
    struct buffer wide = *bytes;
    *bytes = (struct buffer){0};
    size_t left = wide.size, room = wide.size * 2;
    char *from = (char *)wide.bytes, *to = (char *)buffer_extend(bytes, room);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    rc = (intptr_t)converter == -1 ? -errno : 0;
    if (rc == 0) {
        rc = iconv(converter, &from, &left, &to, &room) == (size_t)-1 ? -EILSEQ : 0;
        iconv_close(converter);
    }
    bytes->size -= room;
    buffer_close(&wide);
    return rc;
}

int file_sync_parent(const char *path)
{
    char *copy = xstrdup(path);
    int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int rc = fd >= 0 && fsync(fd) == 0 ? 0 : -errno;
    if (fd >= 0) {
        close(fd);
    }
    free(copy);
    return rc;
}

static bool write_whole(int fd, const uint8_t *bytes, size_t size)
{
    for (ssize_t written; size > 0; bytes += written, size -= written) {
        written = write(fd, bytes, size);
        if (written < 0) {
            return false;
        }
    }
    return fsync(fd) == 0;
}

int file_replace(const char *path, const void *bytes, size_t size)
{
    char *partial = xasprintf("%s.partial-XXXXXX", path);
    int fd = mkostemp(partial, O_CLOEXEC); /* With mode 0600. */
    int rc = fd >= 0 && write_whole(fd, bytes, size) && rename(partial, path) == 0 ? 0 : -errno;
    if (fd >= 0) {
        close(fd);
    }
    if (fd >= 0 && rc < 0) {
        unlink(partial);
    }
    free(partial);
    return rc < 0 ? rc : file_sync_parent(path);
}
