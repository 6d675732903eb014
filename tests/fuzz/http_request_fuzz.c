/*
 * The API's requests. An input is a method, a path, an Authorization header and a body, with line
 * ends between them. Nobody signs in without a token, and whatever is translated names a command.
 */
#include <stdlib.h>

#include "api/rest.h"
#include "command/table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xcalloc(size + 1, 1), *rest = text;
    const char *lines[3];
    memcpy(text, data, size);
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        lines[i] = rest != NULL ? strsep(&rest, "\n") : "";
    }
    struct http_input input = {
        .method = lines[0],
        .path = lines[1],
        .authorization = lines[2],
        .body = {.bytes = (uint8_t *)rest, .size = rest != NULL ? text + size - rest : 0},
        .is_private = true};
    struct rest_call call = {0};
    struct command_run run = {.caller.right = RIGHT_ADMIN};
    if (rest_sign_in(&input, &run.state, 1, &run.caller, &run.error) != -EKEYREJECTED) {
        abort();
    }
    int rc = rest_translate(&input, &call, &run.error);
    run.request = call.request;
    if (rc == 0 && call.request != NULL && (rc = command_admit(&run)) == -ENOSYS) {
        abort();
    }
    struct command_answer answer = command_answer(&run, rc);
    unsigned status = rest_reply(&call, &answer);
    json_t *body = json_of_text(&answer.json);
    if (body == NULL || (rc < 0) != (status >= 400)) {
        abort();
    }
    json_decref(body);
    command_answer_close(&answer);
    command_run_close(&run);
    free(text);
    return 0;
}
