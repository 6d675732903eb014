/* The stored form of fabric/operations.h. */
#include "store/schema_lists.h"

const struct record_kinds schema_operations_kinds = {NULL, 0};
