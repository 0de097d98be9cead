/* What every public call shares: its errors, and its option structs. */
#pragma once

#include <stddef.h>

#include "assay/error.h"
#include "base/error.h"

/* A public error is an internal one under an opaque name. NULL passes through. */
static inline struct assay_error *public_error(struct error *error)
{
    return (struct assay_error *)error;
}

/*
 * Copies a caller's option struct, which starts with its size as a size_t, into today's. What an
 * older caller lacks becomes zero, as does everything if `given` is NULL. What a newer caller
 * adds must be zero.
 */
MUST_CHECK struct error *import_options(void *options, size_t size, const void *given);

/* A later release may give the other bits a meaning. */
MUST_CHECK struct error *refuse_unknown_flags(uint64_t flags, uint64_t known);
