/* The value of one field, as it is given to the trace writer and taken from the reader. */
#ifndef ASSAY_VALUE_H
#define ASSAY_VALUE_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum assay_value_kind {
    ASSAY_ABSENT = 0,
    ASSAY_UNSIGNED = 1,
    ASSAY_SIGNED = 2,
    ASSAY_REAL = 3,
    ASSAY_TEXT = 4,
    ASSAY_BYTES = 5
};

struct assay_value {
    enum assay_value_kind kind;
    union {
        uint64_t unsigned_value;
        int64_t signed_value;
        double real;
        const char *text;  /* borrowed; `size` bytes, with no terminator */
        const void *bytes; /* borrowed */
    };
    size_t size; /* of text or bytes */
};

static inline struct assay_value assay_unsigned(uint64_t number)
{
    struct assay_value value = {ASSAY_UNSIGNED, {number}, 0};
    return value;
}

static inline struct assay_value assay_signed(int64_t number)
{
    struct assay_value value = {ASSAY_SIGNED, {0}, 0};
    value.signed_value = number;
    return value;
}

static inline struct assay_value assay_real(double number)
{
    struct assay_value value = {ASSAY_REAL, {0}, 0};
    value.real = number;
    return value;
}

/* NULL gives an absent value, which the writer refuses. */
static inline struct assay_value assay_text(const char *text)
{
    struct assay_value value = {text ? ASSAY_TEXT : ASSAY_ABSENT, {0}, text ? strlen(text) : 0};
    value.text = text;
    return value;
}

/* A whole C array of numbers. `size` is in bytes. */
static inline struct assay_value assay_bytes(const void *bytes, size_t size)
{
    struct assay_value value = {bytes || !size ? ASSAY_BYTES : ASSAY_ABSENT, {0}, size};
    value.bytes = bytes;
    return value;
}

#endif
