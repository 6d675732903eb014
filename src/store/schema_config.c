/* The stored form of fabric/config.h. */
#include "store/schema_lists.h"

const struct record_kinds schema_config_kinds = {NULL, 0};
