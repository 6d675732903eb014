#include "mad/print_fields.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/bits.h"
#include "base/text.h"
#include "mad/print_parts.h"
#include "mad/rate.h"

enum { LABEL_WIDTH = 34, DUMP_ROW = 16, MLID_BASE = 0xC000 };

#define SELECTORS                                      \
    {                                                  \
        "greater than", "less than", "exactly", "best" \
    }

/* What the values of a field mean, in whichever attribute it stands. */
static const struct {
    const char *field;
    const char *values[17];
} meanings[] = {
    {"NodeType", {[1] = "adapter", "switch", "router"}},
    {"PortState", {"no change", "Down", "Init", "Armed", "Active"}},
    {"PortPhysicalState",
     {"no change", "Sleep", "Polling", "Disabled", "Training", "LinkUp", "ErrorRecovery",
      "PhyTest"}},
    {"SMState", {"NotActive", "Discovering", "Standby", "Master"}},
    {"LinkWidthActive", {[1] = "1x", [2] = "4x", [4] = "8x", [8] = "12x", [16] = "2x"}},
    {"LinkSpeedActive", {[1] = "SDR", [2] = "DDR", [4] = "QDR"}},
    {"LinkSpeedExtActive", {[1] = "FDR", [2] = "EDR", [4] = "HDR", [8] = "NDR"}},
    {"VLCap", {[1] = "VL0", "VL0-1", "VL0-3", "VL0-7", "VL0-14"}},
    {"OperationalVLs", {"no change", "VL0", "VL0-1", "VL0-3", "VL0-7", "VL0-14"}},
    {"JoinState",
     {[1] = "full member",
      [2] = "non-member",
      [4] = "send-only non-member",
      [8] = "send-only full member"}},
    {"RMPPType", {[1] = "DATA", "ACK", "STOP", "ABORT"}},
    {"RMPPFlags",
     {[1] = "active", [3] = "active, first", [5] = "active, last", [7] = "active, first, last"}},
    {"MTUSelector", SELECTORS},
    {"RateSelector", SELECTORS},
    {"PacketLifeTimeSelector", SELECTORS},
};

/* A block of a table prints in rows, each labelled with the index of its first entry. */
static const struct table {
    const char *field;
    const char *index_name;
    unsigned entry_bits, row_entries;
    uint32_t block_mask, first_index; /* The mask takes the block's number from a modifier. */
} tables[] = {
    {"LinearForwardingTable", "LID", 8, 16, 0xFFFF, 0},
    {"MulticastForwardingTable", "MLID", 16, 8, 0x1FF, MLID_BASE},
    {"P_KeyTable", "Index", 16, 8, 0xFFFF, 0},
    {"SLtoVLMappingTable", "SL", 4, 16, 0, 0},
    {"VLArbitrationTable", "VL:weight", 16, 8, 0, 0},
};

void mad_put(struct buffer *out, const char *format, ...)
{
    char text[256];
    TEXT_FORMAT(text, format);
    buffer_put(out, text, strlen(text));
}

void mad_put_label(struct buffer *out, const char *name)
{
    mad_put(out, "    %-*s ", LABEL_WIDTH, name);
}

static bool is_named(const struct mad_field *field, const char *name)
{
    return strcmp(field->name, name) == 0;
}

static void put_meaning(struct buffer *out, const struct mad_field *field, uint64_t value)
{
    const char *meaning = is_named(field, "TrapNumber") ? mad_trap_name(value) : NULL;
    for (size_t i = 0; i < ARRAY_SIZE(meanings) && value < ARRAY_SIZE(meanings[0].values); i++) {
        if (is_named(field, meanings[i].field)) {
            meaning = meanings[i].values[value];
        }
    }
    bool is_mtu =
        is_named(field, "MTU") || is_named(field, "MTUCap") || is_named(field, "NeighborMTU");
    if (meaning != NULL) {
        mad_put(out, " (%s)", meaning);
    } else if (is_mtu && mad_mtu_bytes(value) != 0) {
        mad_put(out, " (%u bytes)", mad_mtu_bytes(value));
    } else if (is_named(field, "Rate") && mad_rate_mbps(value) != 0) {
        mad_put(out, " (%g Gb/s)", mad_rate_mbps(value) / 1000.0);
    }
}

static void put_text(struct buffer *out, const uint8_t *text, size_t size)
{
    mad_put(out, "\"");
    for (size_t i = 0; i < size && text[i] != '\0'; i++) {
        bool plain = text[i] >= ' ' && text[i] <= '~' && text[i] != '"' && text[i] != '\\';
        mad_put(out, plain ? "%c" : "\\x%02x", text[i]);
    }
    mad_put(out, "\"");
}

void mad_put_value(struct buffer *out, const struct mad_field *field, const uint8_t *bytes)
{
    const uint8_t *start = bytes + field->first_bit / 8;
    size_t size = field->bits / 8;
    if (field->style == MAD_KEY) {
        mad_put(out, bits_used(start, size) > 0 ? "(hidden)" : "0");
    } else if (field->style == MAD_TEXT) {
        put_text(out, start, size);
    } else if (field->style == MAD_GID) {
        mad_put(out, "%s", text_of_gid(start).text);
    } else if (field->is_bytes) {
        for (size_t i = 0; i < MAX(bits_used(start, size), 1); i++) {
            mad_put(out, i == 0 ? "%02x" : " %02x", start[i]);
        }
    } else {
        uint64_t value = mad_get_bits(bytes, field->first_bit, field->bits);
        if (field->style == MAD_HEX) {
            mad_put(out, "0x%0*" PRIx64, howmany(field->bits, 4), value);
        } else {
            mad_put(out, "%" PRIu64, value);
        }
        put_meaning(out, field, value);
    }
}

static void put_entry(struct buffer *out, const struct table *table, unsigned entry)
{
    if (table->entry_bits == 16 && table->block_mask == 0) {
        mad_put(out, "%u:%u", entry >> 8 & 0xF, entry & 0xFF);
    } else if (table->entry_bits == 16) {
        mad_put(out, "0x%04x", entry);
    } else if (entry == MAD_LFT_NO_ROUTE) {
        mad_put(out, "-");
    } else {
        mad_put(out, "%u", entry);
    }
}

static void put_table(struct buffer *out, const struct table *table, const struct mad_field *field,
                      const uint8_t *bytes, uint32_t block)
{
    unsigned n_entries = field->bits / table->entry_bits;
    unsigned first = table->first_index + (block & table->block_mask) * n_entries;
    for (unsigned row = 0; row < n_entries; row += table->row_entries) {
        char label[LABEL_WIDTH];
        snprintf(label, sizeof(label), table->first_index != 0 ? "%s 0x%x-0x%x" : "%s %u-%u",
                 table->index_name, first + row, first + row + table->row_entries - 1);
        mad_put_label(out, label);
        for (unsigned i = row; i < row + table->row_entries; i++) {
            put_entry(
                out, table,
                mad_get_bits(bytes, field->first_bit + i * table->entry_bits, table->entry_bits));
            mad_put(out, i + 1 < row + table->row_entries ? " " : "\n");
        }
    }
}

void mad_put_field(struct buffer *out, const struct mad_field *field, const uint8_t *bytes,
                   uint32_t block)
{
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (is_named(field, tables[i].field)) {
            put_table(out, &tables[i], field, bytes, block);
            return;
        }
    }
    if (field->style != MAD_RESERVED) {
        mad_put_label(out, field->name);
        mad_put_value(out, field, bytes);
        mad_put(out, "\n");
    }
}

void mad_put_dump(struct buffer *out, const char *heading, const uint8_t *bytes, size_t start,
                  size_t end)
{
    size_t used = start < end ? start + bits_used(bytes + start, end - start) : start;
    if (used == start) {
        return;
    }
    mad_put(out, "  %s\n", heading);
    size_t offset = start;
    while (offset < used) {
        mad_put(out, "    %04zx:", offset);
        for (size_t row_end = MIN(offset + DUMP_ROW, end); offset < row_end; offset++) {
            mad_put(out, " %02x", bytes[offset]);
        }
        mad_put(out, "\n");
    }
    if (offset < end) {
        mad_put(out, "    %04zx: zeros to %04zx\n", offset, end - 1);
    }
}
