#include "base/out.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/digits.h"
#include "base/file.h"

enum { FILE_BUFFER_SIZE = 128 * 1024, FIRST_MEMORY_SIZE = 2 * OUT_RESERVE_MAX };

void out_init_fd(struct out *out, int fd, const char *path)
{
    *out = (struct out){.fd = fd, .path = path};
}

void out_deinit(struct out *out)
{
    if (out->data != out->spare)
        free(out->data);
    out->data = NULL;
    out->length = out->capacity = 0;
}

static void write_through(struct out *out, const void *bytes, size_t size)
{
    if (!out->failure)
        out->failure = write_fully(out->fd, bytes, size);
}

static void empty_into_file(struct out *out)
{
    write_through(out, out->data, out->length);
    out->length = 0;
}

struct error *out_flush(struct out *out)
{
    if (out->path)
        empty_into_file(out);
    if (!out->failure)
        return NULL;
    return out->path ? error_writing(out->failure, out->path) : error_no_memory();
}

static bool grow(struct out *out, size_t extra)
{
    size_t least = out->path ? FILE_BUFFER_SIZE : FIRST_MEMORY_SIZE;
    size_t capacity = GREATER(GREATER(out->capacity * 2, least), out->length + extra + 1);
    char *data = out->failure || extra > SIZE_MAX / 4 ? NULL : realloc(out->data, capacity);
    if (data) {
        out->data = data;
        out->capacity = capacity;
        return true;
    }
    if (!out->failure)
        out->failure = ENOMEM;
    if (!out->data) {
        out->data = out->spare;
        out->capacity = sizeof(out->spare);
    }
    out->length = 0;
    return false;
}

void out_make_room(struct out *out, size_t size)
{
    if (out->path && out->data)
        empty_into_file(out);
    else
        grow(out, size);
}

void out_write_large(struct out *out, const void *bytes, size_t size)
{
    if (!size)
        return;
    if (out->path) {
        empty_into_file(out);
        if (size >= FILE_BUFFER_SIZE / 2) {
            write_through(out, bytes, size);
            return;
        }
    }
    if (out->capacity - out->length > size || grow(out, size)) {
        memcpy(out->data + out->length, bytes, size);
        out->length += size;
    }
}

const char *out_text(struct out *out)
{
    *out_reserve(out, 1) = '\0';
    return out->data;
}

void out_repeat(struct out *out, char character, size_t count)
{
    while (count) {
        size_t step = LESSER(count, OUT_RESERVE_MAX);
        memset(out_reserve(out, step), character, step);
        out->length += step;
        count -= step;
    }
}

void out_u64(struct out *out, uint64_t value)
{
    out_commit(out, put_decimal(out_reserve(out, DIGITS_MAX), value));
}

void out_i64(struct out *out, int64_t value)
{
    out_commit(out, put_signed(out_reserve(out, DIGITS_MAX + 1), value));
}

void out_hex(struct out *out, uint64_t value)
{
    out_commit(out, put_hex(out_reserve(out, DIGITS_MAX), value, 'a'));
}

void out_grouped(struct out *out, uint64_t value)
{
    char digits[DIGITS_MAX] = {0};
    size_t count = (size_t)(put_decimal(digits, value) - digits);
    for (size_t i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            out_char(out, ',');
        out_char(out, digits[i]);
    }
}

/* About three significant digits, in the largest unit that leaves a whole part. */
static void out_scaled(struct out *out, uint64_t value, const char *const *units, size_t unit_count)
{
    double scaled = (double)value;
    size_t unit = 0;
    for (; scaled >= 999.5 && unit + 1 < unit_count; unit++)
        scaled /= 1000;
    out_fixed(out, scaled, unit == 0 || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2);
    out_char(out, ' ');
    out_string(out, units[unit]);
}

void out_size(struct out *out, uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    out_scaled(out, bytes, units, COUNT_OF(units));
}

void out_duration(struct out *out, uint64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    out_scaled(out, ns, units, COUNT_OF(units));
}

/* Tables are full of these. False where the product's own rounding could decide a digit. */
static bool write_hundredths(struct out *out, double value)
{
    if (!(value > 0 && value < 1e6))
        return false;
    double raised = value * 100 + 0.5;
    uint64_t hundredths = (uint64_t)raised;
    double excess = raised - (double)hundredths;
    if (excess < 1e-6 || excess > 1 - 1e-6)
        return false;
    out_u64(out, hundredths / 100);
    out_char(out, '.');
    out_char(out, (char)('0' + hundredths / 10 % 10));
    out_char(out, (char)('0' + hundredths % 10));
    return true;
}

void out_fixed(struct out *out, double value, int decimals)
{
    if (decimals == 2 && write_hundredths(out, value))
        return;
    char text[400];
    int length = snprintf(text, sizeof(text), "%.*f", LESSER(decimals, 40), value);
    size_t whole = strspn(text, "-0123456789");
    if (decimals <= 0 || !__builtin_isfinite(value)) {
        out_string(out, text);
        return;
    }
    out_bytes(out, text, whole);
    out_char(out, '.');
    out_string(out, text + length - LESSER(decimals, 40));
}

void out_format(struct out *out, const char *format, ...)
{
    va_list arguments;
    char *text;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        out->failure = out->failure ? out->failure : ENOMEM;
        return;
    }
    out_bytes(out, text, (size_t)length);
    free(text);
}
