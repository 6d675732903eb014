/* Moves values between the rows of the model and their stored form, which has no byte order. */
#include "store/schema.h"

bool column_is_number(const struct column *column)
{
    return column->type == COLUMN_NUMBER || column->type == COLUMN_GUID ||
           column->type == COLUMN_SHOWN;
}

static uint64_t load_number(const void *field, size_t size)
{
    switch (size) {
    case sizeof(uint8_t):
        return *(const uint8_t *)field;
    case sizeof(uint16_t):
        return *(const uint16_t *)field;
    case sizeof(uint32_t):
        return *(const uint32_t *)field;
    default:
        return *(const uint64_t *)field;
    }
}

static bool store_number(void *field, size_t size, uint64_t number)
{
    switch (size) {
    case sizeof(uint8_t):
        return (*(uint8_t *)field = (uint8_t)number) == number;
    case sizeof(uint16_t):
        return (*(uint16_t *)field = (uint16_t)number) == number;
    case sizeof(uint32_t):
        return (*(uint32_t *)field = (uint32_t)number) == number;
    default:
        *(uint64_t *)field = number;
        return true;
    }
}

struct value column_get(const struct column *column, const void *record, size_t size,
                        struct buffer *scratch)
{
    const void *field = (const char *)record + column->offset;
    scratch->size = 0;
    switch (column->type) {
    case COLUMN_NUMBER:
    case COLUMN_GUID:
    case COLUMN_SHOWN:
        return (struct value){.number = load_number(field, column->size)};
    case COLUMN_STRING:
    case COLUMN_TEXT:
    case COLUMN_BYTES:
        return (struct value){.bytes = field, .size = bits_used(field, column->size)};
    case COLUMN_TAIL:
        return (struct value){.bytes = field, .size = size - column->offset};
    case COLUMN_PORT_INFO:
        mad_port_info_encode(field, buffer_extend(scratch, mad_port_info_layout.wire_size));
        break;
    case COLUMN_SWITCH_INFO:
        mad_switch_info_encode(field, buffer_extend(scratch, mad_switch_info_layout.wire_size));
        break;
    case COLUMN_TAIL_KEYS:
        buffer_extend(scratch, 0);
        for (size_t i = 0; i < (size - column->offset) / sizeof(uint16_t); i++) {
            uint16_t key = ((const uint16_t *)field)[i];
            buffer_put(scratch, (uint8_t[]){key >> 8, key & 0xFF}, sizeof(key));
        }
        break;
    }
    return (struct value){.bytes = scratch->bytes, .size = scratch->size};
}

static bool store_bytes(void *field, size_t room, const struct value *value)
{
    if (value->size > 0 && value->size <= room) {
        memcpy(field, value->bytes, value->size);
    }
    return value->size <= room;
}

static bool column_set(const struct column *column, void *record, const struct value *value)
{
    void *field = (char *)record + column->offset;
    switch (column->type) {
    case COLUMN_NUMBER:
    case COLUMN_GUID:
        return store_number(field, column->size, value->number);
    case COLUMN_SHOWN:
        return true;
    case COLUMN_STRING:
        return store_bytes(field, column->size - 1, value);
    case COLUMN_TEXT:
    case COLUMN_BYTES:
        return store_bytes(field, column->size, value);
    case COLUMN_TAIL:
        return store_bytes(field, value->size, value);
    case COLUMN_PORT_INFO:
        if (value->size != mad_port_info_layout.wire_size) {
            return false;
        }
        mad_port_info_decode(value->bytes, field);
        return true;
    case COLUMN_SWITCH_INFO:
        if (value->size != mad_switch_info_layout.wire_size) {
            return false;
        }
        mad_switch_info_decode(value->bytes, field);
        return true;
    case COLUMN_TAIL_KEYS:
        for (size_t i = 0; i < value->size / sizeof(uint16_t); i++) {
            ((uint16_t *)field)[i] = (uint16_t)mad_get_bits(value->bytes, i * 16, 16);
        }
        return value->size % sizeof(uint16_t) == 0;
    }
    return false;
}

void *record_build(const struct record_kind *kind, const struct value *values)
{
    size_t size = kind->size;
    for (size_t i = 0; i < kind->n_columns; i++) {
        if (kind->columns[i].type == COLUMN_TAIL || kind->columns[i].type == COLUMN_TAIL_KEYS) {
            size = kind->columns[i].offset + values[i].size;
        }
    }
    void *row = row_new(size);
    for (size_t i = 0; i < kind->n_columns; i++) {
        if (!column_set(&kind->columns[i], row, &values[i])) {
            row_free(row);
            return NULL;
        }
    }
    return row;
}
