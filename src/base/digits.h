/*
 * Integers to text without printf, eight digits at a time. Each put_ function returns the end of
 * its number, but may scribble on the DIGITS_MAX bytes from where the digits start.
 */
#pragma once

#include "base/cursor.h"

enum { DIGITS_MAX = 20 };

static inline unsigned decimal_width(uint64_t value)
{
    static const uint64_t powers[DIGITS_MAX] = {
        0U,
        10U,
        100U,
        1000U,
        10000U,
        100000U,
        1000000U,
        10000000U,
        100000000U,
        1000000000U,
        10000000000U,
        100000000000U,
        1000000000000U,
        10000000000000U,
        100000000000000U,
        1000000000000000U,
        10000000000000000U,
        100000000000000000U,
        1000000000000000000U,
        10000000000000000000U,
    };
    /* 1233 / 4096 is log10(2), so the estimate is right or one short. */
    unsigned estimate = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return estimate + (value >= powers[estimate]);
}

static inline unsigned hex_width(uint64_t value)
{
    return (unsigned)(67 - __builtin_clzll(value | 1)) / 4;
}

#define EACH_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* The digits of a value below 10^8, one in each byte, the first digit in the lowest. */
static inline uint64_t spread_decimal(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f; /* 10486 / 2^20 divides by 100 */
    uint64_t pairs = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = pairs * 103 >> 10 & 0x000f000f000f000f; /* 103 / 2^10 divides by 10 */
    return tens | (pairs - 10 * tens) << 8;
}

static inline uint64_t spread_hex(uint32_t value)
{
    uint64_t digits = (value | (uint64_t)value << 16) & 0x0000ffff0000ffff;
    digits = (digits | digits << 8) & 0x00ff00ff00ff00ff;
    return __builtin_bswap64((digits | digits << 4) & EACH_BYTE(15));
}

/* Leaves out the first `skipped` digits. `ten` is the letter for ten, or 0 in decimal. */
static inline char *put_spread(char *at, uint64_t digits, unsigned skipped, char ten)
{
    uint64_t letters = ten ? (digits + EACH_BYTE(6)) >> 4 & EACH_BYTE(1) : 0;
    uint64_t text = (digits + EACH_BYTE('0') + letters * (uint64_t)(ten - '9' - 1)) >> 8 * skipped;
    text = HOST_IS_BIG_ENDIAN ? __builtin_bswap64(text) : text;
    memcpy(at, &text, sizeof(text));
    return at + 8 - skipped;
}

static inline char *put_spread_trimmed(char *at, uint64_t digits, char ten)
{
    return put_spread(at, digits, (unsigned)__builtin_ctzll(digits | (uint64_t)1 << 56) / 8, ten);
}

#define TEN_TO_THE_8 UINT64_C(100000000)

/* Exactly `width` digits, with leading zeroes. The value has no more than that. */
static inline char *put_decimal_fixed(char *at, uint64_t value, unsigned width)
{
    if (width <= 8)
        return put_spread(at, spread_decimal((uint32_t)value), 8 - width, 0);
    uint64_t high = value / TEN_TO_THE_8;
    if (width > 16)
        at = put_spread(at, spread_decimal((uint32_t)(high / TEN_TO_THE_8)), 24 - width, 0);
    at = put_spread(at, spread_decimal((uint32_t)(high % TEN_TO_THE_8)), 16 - LESSER(width, 16), 0);
    return put_spread(at, spread_decimal((uint32_t)(value % TEN_TO_THE_8)), 0, 0);
}

static inline char *put_decimal(char *at, uint64_t value)
{
    if (value < 10) {
        *at = (char)('0' + value);
        return at + 1;
    }
    if (value < TEN_TO_THE_8)
        return put_spread_trimmed(at, spread_decimal((uint32_t)value), 0);
    return put_decimal_fixed(at, value, decimal_width(value));
}

static inline char *put_signed(char *at, int64_t value)
{
    *at = '-';
    return put_decimal(at + (value < 0), value < 0 ? -(uint64_t)value : (uint64_t)value);
}

/* `ten` is 'a' or 'A'. */
static inline char *put_hex(char *at, uint64_t value, char ten)
{
    if (!(value >> 32))
        return put_spread_trimmed(at, spread_hex((uint32_t)value), ten);
    at = put_spread_trimmed(at, spread_hex((uint32_t)(value >> 32)), ten);
    return put_spread(at, spread_hex((uint32_t)value), 0, ten);
}
