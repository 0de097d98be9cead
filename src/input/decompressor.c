#include "input/decompressor.h"

#include <archive.h>
#include <unistd.h>
#include <zlib.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

enum { BLOCK_SIZE = 256 * 1024, NOT_AN_ARCHIVE = -1 };

/* libarchive ignores gzip's checksum, so zlib reads those. */
struct decompressor {
    int fd;
    struct archive *filter;
    gzFile gzip;
    uint8_t gzip_block[BLOCK_SIZE];
};

static int filter_of(int fd)
{
    static const struct {
        size_t offset;
        const char *bytes;
        int filter;
    } signatures[] = {
        {257, "ustar", ARCHIVE_FILTER_NONE},          {0, "\x28\xb5\x2f\xfd", ARCHIVE_FILTER_ZSTD},
        {0, "\x50\x2a\x4d\x18", ARCHIVE_FILTER_ZSTD}, /* pzstd begins with a skippable frame */
        {0, "\x1f\x8b", ARCHIVE_FILTER_GZIP},         {0, "BZh", ARCHIVE_FILTER_BZIP2},
        {0, "\3757zXZ", ARCHIVE_FILTER_XZ},
    };
    char start[512] = {0};
    if (pread(fd, start, sizeof(start), 0) < 0 || starts_with(start, "PERFILE"))
        return NOT_AN_ARCHIVE;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (starts_with(start + signatures[i].offset, signatures[i].bytes))
            return signatures[i].filter;
    return NOT_AN_ARCHIVE;
}

bool is_archive(const char *path)
{
    AUTO_CLOSE int fd = -1;
    error_free(open_regular_file(path, &fd));
    return fd >= 0 && filter_of(fd) != NOT_AN_ARCHIVE;
}

struct error *error_damaged_archive(const char *cause)
{
    return error_remedy(
        error_new(ERROR_INPUT, "not a whole tar archive (%s)", cause ?: "it is damaged"),
        "copy it again; if it is some other compressed file, decompress it first");
}

/* The filter is named, as libarchive would otherwise take off layer after layer. */
static struct error *open_filter(struct decompressor *decompressor, int filter)
{
    struct archive *archive = decompressor->filter = archive_read_new();
    struct archive_entry *entry;
    TRY(ALLOCATED(archive));
    /* ARCHIVE_WARN means that it would start a program. */
    if (archive_read_append_filter(archive, filter) != ARCHIVE_OK)
        return error_new(ERROR_UNSUPPORTED, "libarchive was built without this compression");
    if (archive_read_support_format_raw(archive) != ARCHIVE_OK ||
        archive_read_open_fd(archive, decompressor->fd, BLOCK_SIZE) != ARCHIVE_OK ||
        archive_read_next_header(archive, &entry) != ARCHIVE_OK)
        return error_damaged_archive(archive_error_string(archive));
    return NULL;
}

struct error *decompressor_create(const char *path, struct decompressor **decompressor)
{
    CLEANUP(decompressor_destroy) struct decompressor *made = NULL;
    TRY(ALLOCATE(made, 1));
    TRY(open_regular_file(path, &made->fd));
    int filter = filter_of(made->fd);
    /* zlib passes on what is not compressed. */
    if (filter == ARCHIVE_FILTER_GZIP || filter == ARCHIVE_FILTER_NONE) {
        TRY(ALLOCATED(made->gzip = gzdopen(made->fd, "r")));
        made->fd = -1;
    } else {
        TRY(open_filter(made, filter));
    }
    *decompressor = TAKE(made);
    return NULL;
}

void decompressor_destroy(struct decompressor **decompressor)
{
    if (!*decompressor)
        return;
    if ((*decompressor)->filter)
        archive_read_free((*decompressor)->filter);
    gzclose((*decompressor)->gzip);
    close_fd(&(*decompressor)->fd);
    free(TAKE(*decompressor));
}

static struct error *read_gzip(struct decompressor *decompressor, struct bytes *block)
{
    int size = gzread(decompressor->gzip, decompressor->gzip_block, BLOCK_SIZE);
    int status;
    const char *message = gzerror(decompressor->gzip, &status); /* "<fd:3>: CAUSE" */
    if (status != Z_OK)
        return error_damaged_archive(strchr(message, ' ') ? strchr(message, ' ') + 1 : NULL);
    *block = (struct bytes){decompressor->gzip_block, (size_t)size};
    return NULL;
}

struct error *decompressor_read(struct decompressor *decompressor, struct bytes *block)
{
    if (decompressor->gzip)
        return read_gzip(decompressor, block);
    const void *data = NULL;
    size_t size = 0;
    la_int64_t offset;
    int status = archive_read_data_block(decompressor->filter, &data, &size, &offset);
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
        return error_damaged_archive(archive_error_string(decompressor->filter));
    *block = (struct bytes){data, size};
    return NULL;
}
