/* The stored form of what sm/checkpoint.c keeps of a survey that is under way. */
#include "fabric/blob.h"
#include "store/schema_lists.h"

#define ROW fabric_chunk
static const struct column answer_columns[] = {COLUMN(GUID, id), TAIL(TAIL, bytes)};
#undef ROW

static const struct record_kind kinds[] = {
    KIND(193, 2, "survey_answers", survey_answers, fabric_chunk, answer_columns,
         BY_MASTER | NEEDS_NO_PLAN | NOT_RESTORED),
};

const struct record_kinds schema_survey_kinds = {kinds, ARRAY_SIZE(kinds)};
