/* Turns an input into files, all of them inside the scratch folder. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "fuzz.h"

enum { NAME_LENGTH_MAX = 200, BUNDLE_FILES_MAX = 64 };

static char scratch[PATH_MAX];

void must_succeed(struct error *error)
{
    if (!error)
        return;
    fprintf(stderr, "unexpected failure: %s\n", error->message);
    abort();
}

static void scratch_remove(void)
{
    error_free(remove_tree(scratch));
}

void scratch_enter(void)
{
    snprintf(scratch, sizeof(scratch), "%s/assay-fuzz-XXXXXX", temporary_folder());
    if (!mkdtemp(scratch) || chdir(scratch) != 0 || atexit(scratch_remove) != 0)
        must_succeed(error_system(errno, "cannot use %s", scratch));
    setenv("TMPDIR", scratch, 1);
    setenv("PERF_BUILDID_DIR", scratch, 1);
    setenv("DEBUGINFOD_URLS", "", 1);
    setenv("ASSAY_THREADS", "1", 1);
    setenv("ASSAY_UNPACK_LIMIT", "1M", 1);
    setenv("TZ", "UTC0", 1);
    /* A CPU with few events, as suggesting a name means comparing with them all. */
    setenv("LIBPFM_FORCE_PMU", "amd64_k7", 1);
    put_file("./empty", bytes_of(""));
}

/* In a bundle, one name may be both a file and a folder. The later use is left out. */
void put_file(const char *path, struct bytes contents)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof(folder), "%.*s", (int)(path_base(path) - path - 1), path);
    error_free(make_folder(folder));
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int failure = fd < 0 ? 0 : write_fully(fd, contents.data, contents.size);
    must_succeed(failure ? error_writing(failure, path) : NULL);
}

struct bytes wrap_stored_symbols(struct bytes body)
{
    static const char header[] = {'A', 'S', 'S', 'A', 'Y', 'S', 'Y', 'M', 1};
    size_t room = ZSTD_compressBound(body.size);
    uint8_t *file;
    must_succeed(ALLOCATE(file, sizeof(header) + room));
    memcpy(file, header, sizeof(header));
    size_t size = ZSTD_compress(file + sizeof(header), room, body.data, body.size, 1);
    return (struct bytes){file, sizeof(header) + size};
}

static void put_bundled_file(const char *folder, struct bytes entry)
{
    const uint8_t *end = memchr(entry.data, '\n', LESSER(entry.size, NAME_LENGTH_MAX));
    if (!end)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%.*s", folder, (int)(end - entry.data), entry.data);
    if (strstr(path, ".."))
        return;
    struct bytes contents = {end + 1, (size_t)(entry.data + entry.size - end - 1)};
    if (ends_with(path, ".sym")) {
        struct bytes wrapped = wrap_stored_symbols(contents);
        put_file(path, wrapped);
        free((void *)wrapped.data);
    } else {
        put_file(path, contents);
    }
}

void put_bundle(const char *folder, struct bytes bundle)
{
    static const char separator[] = "\n==> ";
    struct cursor rest = cursor_over(bundle.data, bundle.size, false);
    must_succeed(make_folder(folder));
    cursor_take(&rest, strlen(separator) - 1);
    for (int count = 0; count < BUNDLE_FILES_MAX && cursor_left(&rest); count++) {
        const uint8_t *end =
            memmem(rest.at, cursor_left(&rest), separator, strlen(separator)) ?: rest.end - 1;
        struct bytes entry = {rest.at, (size_t)(end - rest.at)};
        put_bundled_file(folder, entry);
        cursor_take(&rest, entry.size + strlen(separator));
    }
}
