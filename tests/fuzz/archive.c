/* Unpacks a tar archive, and checks that nothing of it is left or lands elsewhere. */
#include <stdio.h>

#include "base/file.h"
#include "base/memory.h"
#include "fuzz.h"

#define ARCHIVE INPUT "/packed"

enum { BLOCK_SIZE = 512, CHECKSUM_AT = 148, CHECKSUM_SIZE = 8, MAGIC_AT = 257 };

/* No mutation of a header would pass its checksum. */
static void mend_checksums(uint8_t *tar, size_t size)
{
    for (uint8_t *block = tar; (size_t)(block - tar) + BLOCK_SIZE <= size; block += BLOCK_SIZE) {
        if (memcmp(block + MAGIC_AT, "ustar", strlen("ustar")) != 0)
            continue;
        memset(block + CHECKSUM_AT, ' ', CHECKSUM_SIZE);
        unsigned sum = 0;
        for (size_t i = 0; i < BLOCK_SIZE; i++)
            sum += block[i];
        snprintf((char *)block + CHECKSUM_AT, CHECKSUM_SIZE, "%06o", sum);
    }
}

static size_t count_entries(const char *folder)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_VECTOR string_vector names = {0};
    must_succeed(list_folder(folder, &arena, &names));
    return names.count;
}

struct error *fuzz_archive(struct bytes input)
{
    AUTO_FREE uint8_t *tar = NULL;
    must_succeed(ALLOCATE(tar, input.size + 1));
    memcpy(tar, input.data, input.size);
    mend_checksums(tar, input.size);
    put_file(ARCHIVE, (struct bytes){tar, input.size});

    size_t before = count_entries(".");
    struct error *refusal = run_line("info " ARCHIVE);
    if (count_entries(".") != before || count_entries(INPUT) != 1)
        must_succeed(error_new(ERROR_INPUT, "something of the archive is left"));
    return refusal;
}
