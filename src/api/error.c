#include "api/error.h"

#include <string.h>

const char *assay_error_message(const struct assay_error *error)
{
    return ((const struct error *)error)->message;
}

const char *assay_error_remedy(const struct assay_error *error)
{
    return ((const struct error *)error)->remedy;
}

void assay_error_free(struct assay_error *error)
{
    error_free((struct error *)error);
}

static struct error *too_new(const char *what)
{
    return error_remedy(error_new(ERROR_UNSUPPORTED, "%s is set that libassay %s does not have",
                                  what, ASSAY_VERSION),
                        "run with the libassay that the program was built for");
}

struct error *refuse_unknown_flags(uint64_t flags, uint64_t known)
{
    return flags & ~known ? too_new("a flag") : NULL;
}

struct error *import_options(void *options, size_t size, const void *given)
{
    enum { OPTIONS_SIZE_MAX = 4096 };
    memset(options, 0, size);
    if (!given)
        return NULL;
    size_t given_size;
    memcpy(&given_size, given, sizeof(given_size));
    if (given_size < sizeof(given_size) || given_size > OPTIONS_SIZE_MAX)
        return error_remedy(error_new(ERROR_USAGE, "the options claim a size of %zu", given_size),
                            "set their `size` member to the sizeof of their struct");
    for (size_t i = size; i < given_size; i++)
        if (((const char *)given)[i])
            return too_new("an option");
    memcpy(options, given, LESSER(size, given_size));
    return NULL;
}
