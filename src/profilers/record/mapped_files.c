#include "profilers/record/mapped_files.h"

#include "base/text.h"
#include "perfdata/sideband.h"
#include "symbols/live.h"

/* The build id takes the place of the device and the inode. */
static void put_build_id(uint8_t *mapping, const struct build_id *build_id)
{
    enum { IDENTITY_AT = 40, BYTES_AT = IDENTITY_AT + 4 };
    uint16_t misc = record_at(mapping, false).misc | PERF_RECORD_MISC_MMAP_BUILD_ID;
    memcpy(mapping + offsetof(struct perf_event_header, misc), &misc, sizeof(misc));
    memset(mapping + IDENTITY_AT, 0, BYTES_AT - IDENTITY_AT);
    mapping[IDENTITY_AT] = build_id->size;
    memcpy(mapping + BYTES_AT, build_id->bytes, BUILD_ID_MAX);
}

struct error *pin_mapped_file(uint8_t *data, const struct attr_table *attrs,
                              struct catalog *catalog, struct perfdata_writer *writer)
{
    struct record record = record_at(data, false);
    struct change change;
    if (record.type != PERF_RECORD_MMAP2 ||
        change_decode(attrs, record, &change) != CHANGE_DECODED || change.mapping.is_data)
        return NULL;
    TRY(catalog_pin(catalog, &change));
    if (!change.mapping.build_id.size)
        return NULL;
    put_build_id(data, &change.mapping.build_id);
    /* perf looks for a listed vDSO only in its cache, and for an unlisted one in its own memory. */
    const char *kernel = "[kernel.kallsyms]";
    if (change.pid == KERNEL_PID || *change.name == '/')
        perfdata_writer_add_build_id(writer,
                                     starts_with(change.name, kernel) ? kernel : change.name,
                                     change.pid == KERNEL_PID, &change.mapping.build_id);
    return NULL;
}
