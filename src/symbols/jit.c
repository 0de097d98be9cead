#include "symbols/jit.h"

#include <ctype.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

enum { DUMP_MAGIC = 0x4a695444, DUMP_HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16 };
enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

void jit_code_deinit(struct jit_code *jit)
{
    close_fd(&jit->map_folder_fd);
    close_fd(&jit->dump_fd);
    VECTOR_FREE(&jit->lines);
    VECTOR_FREE(&jit->line_ranges);
    VECTOR_FREE(&jit->reused);
    arena_deinit(&jit->storage);
}

bool is_jitdump_path(const char *path)
{
    return starts_with(path_base(path), "jit-") && ends_with(path, ".dump");
}

/* A hexadecimal number and the blanks after it. */
static bool take_number(struct cursor *line, uint64_t *number)
{
    if (cursor_left(line) >= 2 && memcmp(line->at, "0x", 2) == 0)
        line->at += 2;
    const uint8_t *start = line->at;
    for (*number = 0; cursor_left(line) && isxdigit(*line->at); line->at++)
        *number = *number << 4 | (uint64_t)((*line->at & 15) + (*line->at >> 6) * 9);
    const uint8_t *end = line->at;
    while (cursor_left(line) && isblank(*line->at))
        line->at++;
    return end > start && line->at > end && cursor_left(line);
}

/* Each line is START SIZE NAME. The last may still be being written. */
struct error *jit_add_map(struct jit_code *jit, struct bytes text, const char *path,
                          struct symbol_table *table)
{
    struct cursor rest = cursor_over(text.data, text.size, false);
    const uint8_t *first_bad = NULL;
    for (const uint8_t *end; (end = memchr(rest.at, '\n', cursor_left(&rest))); rest.at = end + 1) {
        struct cursor line = {.at = rest.at, .end = end};
        struct symbol symbol;
        if (take_number(&line, &symbol.offset) && take_number(&line, &symbol.size)) {
            TRY(ALLOCATED(symbol.name = arena_copy(&jit->storage, line.at, cursor_left(&line))));
            TRY(symbol_table_add(table, symbol));
        } else if (!first_bad && end > rest.at) {
            first_bad = rest.at;
        }
    }
    return first_bad ? error_at(path, (uint64_t)(first_bad - text.data),
                                "a line that is not START SIZE NAME was skipped")
                     : NULL;
}

struct dump_reader {
    struct jit_code *jit;
    struct symbol_table *table;
    struct map symbols;  /* a function's number in the dump -> its place in the table */
    uint64_t lines_for;  /* the address of the code that `lines` describe; they come before it */
    struct cursor lines; /* sound, or else empty */
};

static void dump_reader_deinit(struct dump_reader *reader)
{
    map_deinit(&reader->symbols);
}

static struct error *add_line(struct jit_code *jit, struct source_frame line, uint64_t start,
                              uint64_t end)
{
    TRY(VECTOR_PUSH(&jit->lines, line));
    return range_map_add(&jit->line_ranges, start, end, (uint32_t)jit->lines.count - 1);
}

/* Node 20 writes stray memory in place of file names, and its entries then fall out of step. */
static bool are_lines_sound(struct cursor entries)
{
    enum { FIXED_PART = 16, PADDING_MAX = 8 };
    for (uint64_t left = cursor_u64(&entries); left && !entries.overrun; left--) {
        cursor_take(&entries, FIXED_PART);
        if ((unsigned char)*cursor_string(&entries) < ' ')
            return false;
    }
    return !entries.overrun && cursor_left(&entries) <= PADDING_MAX;
}

static struct error *add_lines(struct dump_reader *reader, const struct symbol *symbol)
{
    /* V8 adds the size of the ELF header that `perf inject` will put before the code. */
    enum { V8_SKEW = 0x40 };
    struct jit_code *jit = reader->jit;
    struct cursor *entries = &reader->lines;
    struct source_frame line = {.function = symbol->name};
    uint64_t skew = starts_with(symbol->name, "JS:") || starts_with(symbol->name, "LazyCompile:") ||
                            starts_with(symbol->name, "Function:")
                        ? V8_SKEW
                        : 0;
    uint64_t start = symbol->offset;
    uint64_t end = symbol->offset + symbol->size;
    for (uint64_t left = reader->lines_for == start ? cursor_u64(entries) : 0; left; left--) {
        uint64_t address = cursor_u64(entries) - skew;
        uint32_t number = cursor_u32(entries);
        cursor_u32(entries); /* the column */
        const char *file = cursor_string(entries);
        if (address < start || address > end)
            break;
        TRY(add_line(jit, line, start, address));
        start = address;
        line.line = number;
        if (!text_equal(file, "\xff") && !(line.file && text_equal(file, line.file)))
            TRY(ALLOCATED(line.file = arena_string(&jit->storage, file)));
    }
    reader->lines = cursor_over(NULL, 0, false);
    return add_line(jit, line, start, end);
}

static struct error *read_load(struct dump_reader *reader, struct cursor *record)
{
    struct symbol symbol;
    cursor_take(record, 16); /* pid, tid, and the address once more */
    symbol.offset = cursor_u64(record);
    symbol.size = cursor_u64(record);
    uint64_t number = cursor_u64(record);
    symbol.name = cursor_string(record);
    if (record->overrun)
        return NULL;
    TRY(ALLOCATED(symbol.name = arena_string(&reader->jit->storage, symbol.name)));
    TRY(map_put(&reader->symbols, number, reader->table->symbols.count));
    TRY(symbol_table_add(reader->table, symbol));
    return add_lines(reader, &symbol);
}

static struct error *read_move(struct dump_reader *reader, struct cursor *record)
{
    struct symbol symbol;
    cursor_take(record, 24); /* pid, tid, the new address once more, and the old one */
    symbol.offset = cursor_u64(record);
    symbol.size = cursor_u64(record);
    const uint64_t *place = map_find(&reader->symbols, cursor_u64(record));
    if (record->overrun || !place)
        return NULL;
    symbol.name = reader->table->symbols.items[*place].name;
    TRY(symbol_table_add(reader->table, symbol));
    return add_lines(reader, &symbol);
}

struct error *jit_add_dump(struct jit_code *jit, struct bytes dump, const char *path,
                           struct symbol_table *table)
{
    CLEANUP(dump_reader_deinit)
    struct dump_reader reader = {.jit = jit, .table = table, .lines = cursor_over(NULL, 0, false)};
    struct cursor rest = cursor_over(dump.data, dump.size, false);
    uint32_t magic = cursor_u32(&rest);
    rest.swap = magic != DUMP_MAGIC;
    cursor_u32(&rest); /* the version */
    uint32_t header_size = cursor_u32(&rest);
    if ((rest.swap && __builtin_bswap32(magic) != DUMP_MAGIC) || header_size < DUMP_HEADER_SIZE)
        return error_at(path, 0, "not a jitdump file");
    cursor_take(&rest, header_size - 3 * sizeof(uint32_t));

    /* A last record that is not all there is still being written. */
    while (cursor_left(&rest) >= RECORD_HEADER_SIZE) {
        uint64_t offset = (uint64_t)(rest.at - dump.data);
        uint32_t type = cursor_u32(&rest);
        uint32_t size = cursor_u32(&rest);
        cursor_u64(&rest); /* the time */
        if (size < RECORD_HEADER_SIZE)
            return error_at(path, offset, "a record is too short, so the rest was skipped");
        struct cursor record = cursor_split(&rest, size - RECORD_HEADER_SIZE);
        if (type == RECORD_LOAD) {
            TRY(read_load(&reader, &record));
        } else if (type == RECORD_MOVE) {
            TRY(read_move(&reader, &record));
        } else if (type == RECORD_LINES) {
            reader.lines_for = cursor_u64(&record);
            reader.lines = are_lines_sound(record) ? record : cursor_over(NULL, 0, false);
        }
    }
    return NULL;
}

static struct error *find_reuse(struct jit_code *jit, const struct symbol_table *table)
{
    AUTO_VECTOR range_map ranges = {0};
    TRY(symbol_table_ranges(table, &ranges));
    const struct range *longest = ranges.items;
    VECTOR_EACH (range, &ranges) {
        if (range->start < longest->end && !text_equal(table->symbols.items[range->value].name,
                                                       table->symbols.items[longest->value].name))
            TRY(range_map_add(&jit->reused, range->start, LESSER(range->end, longest->end), 0));
        if (range->end > longest->end)
            longest = range;
    }
    return range_map_seal(&jit->reused);
}

struct error *jit_seal(struct jit_code *jit, struct symbol_table *table)
{
    TRY(find_reuse(jit, table));
    TRY(range_map_seal(&jit->line_ranges));
    return symbol_table_seal(table);
}
