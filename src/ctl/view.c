#include "ctl/view.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <time.h>

#include "base/json.h"
#include "ctl/progress.h"
#include "exchange/node_names.h"

void view_close(struct view *view)
{
    backup_close(&view->backup);
    json_decref(view->status);
    buffer_close(&view->bytes);
    *view = (struct view){0};
}

static int take_piece(void *ctx, json_t *item, struct error *error)
{
    struct buffer *bytes = ctx;
    const char *base64 = json_text_at(item, "base64");
    size_t total = json_integer_at(item, "total");
    gnutls_datum_t text = {(unsigned char *)base64, strlen(base64)}, piece;
    if (bytes->size > BACKUP_MAX_SIZE || gnutls_base64_decode2(&text, &piece) < 0) {
        return error_set(error, -EBADMSG, "the node's answer makes no sense");
    }
    buffer_put(bytes, piece.data, piece.size);
    gnutls_free(piece.data);
    progress_show("Receiving the state: %zu%%", 100 * bytes->size / MAX(total, 1));
    return 0;
}

int view_fetch(const struct ctl *ctl, enum view_detail detail, struct view *view,
               struct error *error)
{
    struct api_client client = {.item = take_piece, .ctx = &view->bytes};
    json_t *request =
        json_pack("{s:s, s:b}", "command", "backup", "without_routes", detail != VIEW_WHOLE);
    int rc = ctl_request(ctl, client, request, &view->status, error);
    progress_end();
    return rc < 0 ? rc
                  : backup_decode(view->bytes.bytes, view->bytes.size, "the node's state",
                                  &view->backup, error);
}

bool view_open(const struct ctl *ctl, const char *backup, const char *map, struct view *view)
{
    struct table *names = NULL;
    struct error error;
    int rc = map != NULL ? node_names_read(map, &names, &error) : 0;
    if (rc == 0) {
        rc = backup != NULL ? backup_load(backup, &view->backup, &error)
                            : view_fetch(ctl, VIEW_WITHOUT_ROUTES, view, &error);
    }
    if (rc == 0) {
        node_names_apply(names, &view->backup.fabric);
    } else {
        ctl_fail("%s", error.text);
        view_close(view);
    }
    table_free(names);
    return rc == 0;
}

struct view_time view_time(uint64_t time_s)
{
    struct view_time shown = {"-"};
    struct tm parts;
    if (gmtime_r(&(time_t){(time_t)time_s}, &parts) != NULL) {
        strftime(shown.text, sizeof(shown.text), "%FT%TZ", &parts);
    }
    return shown;
}
