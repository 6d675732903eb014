#include "api/page.h"

#include <microhttpd.h>

#include "base/text.h"
#include "command/table.h"

#define PREFIX "/api/"

/* CMakeLists.txt makes an entry of each file in src/api/page. */
static const struct {
    const char *path, *text;
} files[] = {
#include "page_files.h"
};

bool page_serve_file(struct http_request *request)
{
    const char *path = http_input(request)->path;
    path = strcmp(path, "/") == 0 ? "/index.html" : path;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        if (strcmp(files[i].path, path) == 0) {
            const char *ending = strrchr(path, '.');
            http_reply(request, MHD_HTTP_OK,
                       strcmp(ending, ".js") == 0    ? "text/javascript; charset=utf-8"
                       : strcmp(ending, ".css") == 0 ? "text/css; charset=utf-8"
                                                     : "text/html; charset=utf-8",
                       xstrdup(files[i].text), strlen(files[i].text));
            return true;
        }
    }
    return false;
}

/* A value of the wrong type stays text, for the command to refuse. */
static json_t *value_of(const struct argument *argument, const char *text)
{
    uint64_t number;
    if (argument->type == ARG_NUMBER && text_to_number(text, INT64_MAX, &number) == 0) {
        return json_integer((json_int_t)number);
    }
    bool is_true = strcmp(text, "true") == 0;
    return argument->type == ARG_FLAG && (is_true || strcmp(text, "false") == 0)
               ? json_boolean(is_true)
               : json_string(text);
}

static void append(json_t *request, const char *name, json_t *value)
{
    json_object_update_missing_new(request, json_pack("{s:[]}", name));
    json_array_append_new(json_object_get(request, name), value);
}

static void add_argument(json_t *request, const struct command *command, const char *key,
                         const char *text)
{
    const struct argument *own = command->arguments;
    while (own != NULL && own->name != NULL && strcmp(own->name, key) != 0) {
        own++;
    }
    if (own != NULL && own->name != NULL && own->place >= ARG_OPTIONAL_WORDS) {
        append(request, key, value_of(own, text));
    } else if (own != NULL && own->name != NULL) {
        json_object_set_new(request, key, value_of(own, text));
    } else if (command_takes(command, "filters") && strcmp(key, "last") != 0) {
        append(request, "filters", json_sprintf("%s=%s", key, text));
    } else if (command_takes(command, "filters") && strcmp(text, "0") != 0) {
        json_object_set_new(request, key, value_of(&(struct argument){.type = ARG_NUMBER}, text));
    }
}

json_t *page_translate(const struct http_input *input)
{
    char name[64];
    snprintf(name, sizeof(name), "%s",
             strcmp(input->path, "/metrics") == 0                ? "metrics"
             : strcmp(input->path, "/metrics/ports") == 0        ? "port-metrics"
             : strncmp(input->path, PREFIX, strlen(PREFIX)) == 0 ? input->path + strlen(PREFIX)
                                                                 : "");
    for (char *slash = name; (slash = strchr(slash, '/')) != NULL;) {
        *slash = ' ';
    }
    const struct command *command = command_find(name);
    if (command == NULL || command->right != RIGHT_PUBLIC) {
        return NULL;
    }
    json_t *request = json_pack("{s:s}", "command", command->name);
    for (size_t i = 0; i < json_array_size(input->query); i += 2) {
        add_argument(request, command, json_string_value(json_array_get(input->query, i)),
                     json_string_value(json_array_get(input->query, i + 1)));
    }
    return request;
}

void page_give_names(json_t *request, json_t *names)
{
    const struct command *command = command_find(json_text_at(request, "command"));
    if (names != NULL && command != NULL && command_takes(command, "node_name_map")) {
        json_object_set(request, "node_name_map", names);
    }
}

void page_reply(void *request, struct command_answer *answer)
{
    bool is_json = answer->output.size == 0;
    struct buffer *body = is_json ? &answer->json : &answer->output;
    if (answer->rc < 0) {
        json_t *error = json_pack("{s:o}", "error", json_of_plain(answer->error.text));
        json_put(body, error);
        json_decref(error);
    }
    buffer_put(body, "\n", is_json);
    http_reply(request,
               answer->rc == 0         ? MHD_HTTP_OK
               : answer->rc == -EINVAL ? MHD_HTTP_BAD_REQUEST
               : answer->rc == -ENOENT ? MHD_HTTP_NOT_FOUND
                                       : MHD_HTTP_SERVICE_UNAVAILABLE,
               is_json ? "application/json" : "text/plain; version=0.0.4", (char *)body->bytes,
               body->size);
    *body = (struct buffer){0};
}
