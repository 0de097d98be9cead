/* Flags, described once in a table that drives parsing, help, manual pages and completions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* Each names the type of the member that it fills. */
enum option_type {
    OPTION_END,
    OPTION_SET,          /* bool, set to true */
    OPTION_CLEAR,        /* bool, set to false */
    OPTION_STRING,       /* const char *, borrowed from the arguments */
    OPTION_LIST,         /* string_vector, one item for each use */
    OPTION_NUMBER,       /* uint64_t */
    OPTION_REAL,         /* double */
    OPTION_PERCENT,      /* double, not negative; the % may be left out */
    OPTION_SIZE,         /* uint64_t bytes */
    OPTION_SECONDS,      /* uint64_t nanoseconds; a bare number is seconds */
    OPTION_MILLISECONDS, /* uint64_t nanoseconds; a bare number is milliseconds */
    OPTION_CHOICE,       /* an enum: the index into `choices` */
    OPTION_INCLUDE,      /* a struct, filled by the table `include` */
};

/* A table ends with a zeroed entry. Where two entries share a name or a letter, the first wins. */
struct option_spec {
    enum option_type type;
    char letter;
    const char *name;
    size_t offset;
    const char *value_name;
    const char *help;           /* NULL hides the option: for other tools' spellings */
    const char *const *choices; /* ends with NULL */
    /* Makes the value optional: this is used unless one is attached, as in -z3 or --level=3. */
    const char *implied;
    /* With `implied`: whether the next argument is this option's value all the same. */
    bool (*claims)(const char *argument);
    const struct option_spec *include;
};

/* {OPTION(STRING, struct settings, path, 'o', "output"), .value_name = "FILE", .help = "..."} */
#define OPTION(kind, settings_type, member, short_letter, long_name) \
    .type = OPTION_##kind, .offset = offsetof(settings_type, member), .letter = (short_letter), \
    .name = (long_name)

#define OPTIONS_FROM(table, settings_type, member) \
    .type = OPTION_INCLUDE, .offset = offsetof(settings_type, member), .include = (table)

enum operand_rule {
    OPERANDS_ANYWHERE,
    OPERANDS_END_OPTIONS, /* the first operand starts a command line of its own */
};

/* Fills `settings`. `operands` gets the other arguments, and a NULL after its last item. */
MUST_CHECK struct error *options_parse(const struct option_spec *table, void *settings,
                                       const char *const *arguments, size_t count,
                                       enum operand_rule rule, string_vector *operands);
/* Frees the lists in `settings`. */
void options_release(const struct option_spec *table, void *settings);

/* `offset` is the option's in the outermost struct. True ends the visit. */
typedef bool option_visitor(void *context, const struct option_spec *option, size_t offset);
/* Visits the options that help shows: not hidden, and not overridden by an earlier entry. */
void options_visit_shown(const struct option_spec *table, option_visitor *visit, void *context);

static inline bool option_takes_value(const struct option_spec *option)
{
    return option->type != OPTION_SET && option->type != OPTION_CLEAR;
}
