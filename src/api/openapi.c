/* Describes the command table as OpenAPI 3.0. */
#include "api/rest.h"
#include "command/table.h"
#include "command/tokens.h"
#include "policy/scan.h"

static json_t *describe_value(const struct argument *argument)
{
    json_t *choices;
    switch (argument->type) {
    case ARG_FLAG:
        return json_pack("{s:s}", "type", "boolean");
    case ARG_NUMBER:
        return json_pack("{s:s, s:I, s:o*}", "type", "integer", "minimum",
                         (json_int_t)argument->min, "maximum",
                         argument->max != 0 ? json_integer((json_int_t)argument->max) : NULL);
    case ARG_KEY:
        return json_pack("{s:s, s:s}", "type", "integer", "format", "int64");
    case ARG_FILE:
        return json_pack("{s:s, s:[s, s], s:{s:{s:s}, s:{s:s, s:s}}}", "type", "object", "required",
                         "name", "bytes", "properties", "name", "type", "string", "bytes", "type",
                         "string", "format", "byte");
    case ARG_TABLES:
    case ARG_NAMES:
        return json_pack("{s:s}", "type", "object");
    case ARG_CHOICE:
        choices = json_array();
        for (struct span rest = span_of(argument->label); rest.at != NULL;) {
            struct span choice = span_take(&rest, '|');
            json_array_append_new(choices, json_stringn(choice.at, choice.size));
        }
        return json_pack("{s:s, s:o}", "type", "string", "enum", choices);
    default:
        return json_pack("{s:s}", "type", "string");
    }
}

static json_t *describe_body(const struct command *command)
{
    json_t *properties = json_object(), *required = json_array();
    const struct argument *argument;
    for (size_t i = 0; (argument = command_argument(command, i)) != NULL; i++) {
        const char *help = argument->help != NULL ? argument->help : argument->label;
        if (argument->type == ARG_PATH || strcmp(argument->name, "member_name_map") == 0) {
            continue;
        }
        json_t *value = describe_value(argument);
        if (argument->place >= ARG_OPTIONAL_WORDS) {
            value = json_pack("{s:s, s:o}", "type", "array", "items", value);
        }
        json_object_set_new(value, "description", json_string(help));
        json_object_set_new(properties, argument->name, value);
        if (argument->place == ARG_WORD || argument->place >= ARG_WORDS) {
            json_array_append_new(required, json_string(argument->name));
        }
    }
    bool is_required = json_array_size(required) > 0;
    json_t *body =
        json_pack("{s:b, s:{s:{s:{s:s, s:b, s:o, s:O*}}}}", "required", is_required, "content",
                  "application/json", "schema", "type", "object", "additionalProperties", false,
                  "properties", properties, "required", is_required ? required : NULL);
    json_decref(required);
    return body;
}

static void add_command(json_t *paths, const struct command *command)
{
    struct error path, id;
    error_format(&path, REST_PREFIX "%s", command->name);
    error_format(&id, "%s", command->name);
    for (char *space; (space = strchr(path.text, ' ')) != NULL;) {
        *space = '/';
        *strchr(id.text, ' ') = '_';
    }
    json_t *responses = json_pack(
        "{s:{s:s, s:{s:{s:{}}}}, s:{s:s}}", "200", "description",
        "The result, as qsmctl prints it with --json, or the file that it prints", "content",
        "application/json", "schema", "default", "$ref", "#/components/responses/failure");
    json_object_set_new(paths, path.text,
                        json_pack("{s:{s:s, s:s, s:s*, s:s, s:o, s:o}}", "post", "operationId",
                                  id.text, "summary", command->summary, "description",
                                  command->details, "x-role", tokens_role(command->right),
                                  "requestBody", describe_body(command), "responses", responses));
}

json_t *openapi_describe(void)
{
    json_t *paths = json_object();
    const struct command *command;
    for (size_t i = 0; (command = command_at(i)) != NULL; i++) {
        if (!(command->flags & COMMAND_HIDDEN)) {
            add_command(paths, command);
        }
    }
    json_t *failure = json_pack("{s:s, s:{s:{s:{s:s, s:{s:{s:s}}}}}}", "description",
                                "Why it has failed", "content", "application/json", "schema",
                                "type", "object", "properties", "error", "type", "string");
    return json_pack("{s:s, s:{s:s, s:s}, s:[{s:[]}], s:o, s:{s:{s:{s:s, s:s}}, s:{s:o}}}",
                     "openapi", "3.0.3", "info", "title", "qsm", "version", QSM_VERSION, "security",
                     "token", "paths", paths, "components", "securitySchemes", "token", "type",
                     "http", "scheme", "bearer", "responses", "failure", failure);
}
