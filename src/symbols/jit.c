#include "symbols/jit.h"

#include <ctype.h>

#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

enum { DUMP_MAGIC = 0x4a695444, DUMP_HEADER_SIZE = 40, RECORD_HEADER_SIZE = 16 };
enum { DUMP_VERSION_MAX = 2 }; /* the specification says 2, and perf and most JITs write 1 */
enum { RECORD_LOAD, RECORD_MOVE, RECORD_LINES };

void jit_code_deinit(struct jit_code *jit)
{
    close_fd(&jit->map_folder_fd);
    close_fd(&jit->dump_fd);
    VECTOR_FREE(&jit->lines);
    VECTOR_FREE(&jit->lines_of_symbol);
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
    uint64_t before = 0;
    for (uint64_t left = cursor_u64(entries); left; left--) {
        uint64_t start = cursor_u64(entries) - skew - symbol->offset;
        line.line = cursor_u32(entries);
        cursor_u32(entries); /* the discriminator */
        const char *file = cursor_string(entries);
        if (start < before || start > symbol->size)
            break;
        before = start;
        if (!text_equal(file, "\xff") && !(line.file && text_equal(file, line.file)))
            TRY(ALLOCATED(line.file = arena_string(&jit->storage, file)));
        TRY(VECTOR_PUSH(&jit->lines, (struct jit_line){start, line}));
    }
    reader->lines = cursor_over(NULL, 0, false);
    return NULL;
}

static struct error *add_function(struct dump_reader *reader, struct symbol symbol,
                                  struct jit_lines lines)
{
    struct jit_code *jit = reader->jit;
    TRY(symbol_table_add(reader->table, symbol));
    if (!lines.count)
        return NULL;
    TRY(VECTOR_EXTEND_TO(&jit->lines_of_symbol, reader->table->symbols.count));
    *VECTOR_LAST(&jit->lines_of_symbol) = lines;
    return NULL;
}

static struct jit_lines lines_of(const struct jit_code *jit, size_t symbol)
{
    return symbol < jit->lines_of_symbol.count ? jit->lines_of_symbol.items[symbol]
                                               : (struct jit_lines){0};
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
    size_t first = reader->jit->lines.count;
    if (reader->lines_for == symbol.offset)
        TRY(add_lines(reader, &symbol));
    return add_function(reader, symbol,
                        (struct jit_lines){first, reader->jit->lines.count - first});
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
    return add_function(reader, symbol, lines_of(reader->jit, *place));
}

struct error *jit_add_dump(struct jit_code *jit, struct bytes dump, const char *path,
                           struct symbol_table *table)
{
    CLEANUP(dump_reader_deinit)
    struct dump_reader reader = {.jit = jit, .table = table, .lines = cursor_over(NULL, 0, false)};
    struct cursor rest = cursor_over(dump.data, dump.size, false);
    uint32_t magic = cursor_u32(&rest);
    rest.swap = magic != DUMP_MAGIC;
    uint32_t version = cursor_u32(&rest);
    uint32_t header_size = cursor_u32(&rest);
    if ((rest.swap && __builtin_bswap32(magic) != DUMP_MAGIC) || header_size < DUMP_HEADER_SIZE)
        return error_at(path, 0, "not a jitdump file");
    if (version > DUMP_VERSION_MAX)
        return error_at(path, sizeof(magic), "version %u of jitdump is not known", version);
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
    return symbol_table_seal(table);
}

bool jit_find_line(const struct jit_code *jit, const struct symbol_table *table, uint64_t address,
                   struct source_frame *frame)
{
    const struct symbol *symbol = symbol_table_find(table, address);
    struct jit_lines lines =
        symbol ? lines_of(jit, (size_t)(symbol - table->symbols.items)) : (struct jit_lines){0};
    if (!lines.count)
        return false;
    uint64_t within = address - symbol->offset;
    const struct jit_line *line = &jit->lines.items[lines.first];
    for (size_t left = lines.count; left > 1; left -= left / 2)
        line += line[left / 2].start <= within ? left / 2 : 0;
    *frame = line->frame;
    return line->start <= within && frame->file;
}
