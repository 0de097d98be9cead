#include "base/suggest.h"

#include <limits.h>

#include "base/out.h"
#include "base/text.h"

static char fold(char character)
{
    if (character == '_')
        return '-';
    return (char)(character >= 'A' && character <= 'Z' ? character | 0x20 : character);
}

/*
 * Insertions, deletions, changes and swaps of neighbours that turn `a` into `b`. It gives up with
 * UINT_MAX once they are sure to be more than `limit`, which for most names is at once.
 */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length,
                              size_t limit)
{
    if (a_length > b_length + limit || b_length > a_length + limit)
        return UINT_MAX;
    unsigned rows[3][SUGGESTION_LENGTH_MAX + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = (unsigned)j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned *row = rows[i % 3];
        const unsigned *above = rows[(i + 2) % 3];
        const unsigned *two_above = rows[(i + 1) % 3];
        unsigned least = row[0] = (unsigned)i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = above[j - 1] + (fold(a[i - 1]) != fold(b[j - 1]));
            row[j] = LESSER(row[j], LESSER(above[j], row[j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = LESSER(row[j], two_above[j - 2] + 1);
            least = LESSER(least, row[j]);
        }
        if (least > limit)
            return UINT_MAX;
    }
    return rows[a_length % 3][b_length];
}

void suggestions_consider(struct suggestions *suggestions, const char *known)
{
    size_t typed_length = strlen(suggestions->typed);
    size_t known_length = strlen(known);
    if (typed_length > SUGGESTION_LENGTH_MAX || known_length > SUGGESTION_LENGTH_MAX)
        return;
    bool is_part = typed_length >= 3 && strcasestr(known, suggestions->typed);
    size_t limit = 1 + typed_length / 4;
    unsigned distance =
        is_part ? (unsigned)(known_length - typed_length)
                : edit_distance(suggestions->typed, typed_length, known, known_length, limit);
    if (distance > limit && !is_part)
        return;

    struct suggestion *nearest = suggestions->nearest;
    size_t place = 0;
    for (; place < suggestions->count && nearest[place].distance <= distance; place++)
        if (text_equal(nearest[place].name, known))
            return;
    if (place == SUGGESTIONS_MAX)
        return;
    suggestions->count = LESSER(suggestions->count + 1, SUGGESTIONS_MAX);
    memmove(nearest + place + 1, nearest + place,
            (suggestions->count - place - 1) * sizeof(*nearest));
    nearest[place].distance = distance;
    memcpy(nearest[place].name, known, known_length + 1);
}

struct error *error_suggest(struct error *error, const struct suggestions *suggestions,
                            const char *advice)
{
    CLEANUP(out_deinit) struct out remedy = {0};
    for (size_t i = 0; i < suggestions->count; i++) {
        out_string(&remedy, i == 0 ? "did you mean " : i + 1 < suggestions->count ? ", " : " or ");
        out_string(&remedy, suggestions->nearest[i].name);
    }
    if (suggestions->count)
        out_string(&remedy, advice ? "? " : "?");
    if (advice)
        out_string(&remedy, advice);
    return remedy.length ? error_remedy(error, "%s", out_text(&remedy)) : error;
}
