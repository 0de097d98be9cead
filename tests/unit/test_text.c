#include <inttypes.h>
#include <stdio.h>

#include "base/digits.h"
#include "base/escape.h"
#include "base/json_writer.h"
#include "base/random.h"
#include "base/suggest.h"
#include "base/text.h"
#include "check.h"

#define assert_writes(expected, call) \
    do { \
        CLEANUP(out_deinit) struct out buffer = {0}; \
        struct out *out = &buffer; \
        call; \
        assert_string_equal(out_text(out), expected); \
    } while (0)

TEST(integers_agree_with_printf)
{
    uint64_t seed = 4;
    uint64_t power = 1;
    for (int i = 0; i < 20000; i++) {
        uint64_t value = i < 40 ? power - i % 2 : random_next(&seed) >> random_below(&seed, 64);
        power *= i % 2 ? 10 : 1;
        char expected[80];
        snprintf(expected, sizeof(expected), "%" PRIu64 "%" PRId64 "%" PRIx64, value,
                 (int64_t)~value, value);
        assert_writes(expected,
                      (out_u64(out, value), out_i64(out, (int64_t)~value), out_hex(out, value)));
    }
}

static void check_digits(uint64_t value)
{
    char ours[32];
    char theirs[32];
    *put_decimal(ours, value) = '\0';
    snprintf(theirs, sizeof(theirs), "%" PRIu64, value);
    assert_string_equal(ours, theirs);
    for (unsigned width = decimal_width(value); width <= DIGITS_MAX; width++) {
        *put_decimal_fixed(ours, value, width) = '\0';
        snprintf(theirs, sizeof(theirs), "%0*" PRIu64, (int)width, value);
        assert_string_equal(ours, theirs);
    }
    *put_hex(ours, value, 'A') = '\0';
    snprintf(theirs, sizeof(theirs), "%" PRIX64, value);
    assert_string_equal(ours, theirs);
}

TEST(fixed_widths_and_upper_case_agree_with_printf)
{
    uint64_t seed = 3;
    for (uint64_t four_digits = 0; four_digits < 10000; four_digits++) {
        check_digits(four_digits * 10001);
        check_digits(random_next(&seed) >> random_below(&seed, 64));
    }
    for (uint64_t power = 1, digits = 1; digits <= 20; power *= 10, digits++) {
        check_digits(power - 1);
        check_digits(power);
    }
}

TEST(two_decimals_agree_with_printf)
{
    uint64_t seed = 9;
    for (int i = 0; i < 50000; i++) {
        /* Thousandths fall on and beside the ties. */
        double value = (double)(random_next(&seed) >> (30 + random_below(&seed, 34))) / 1000;
        char expected[32];
        snprintf(expected, sizeof(expected), "%.2f", value);
        assert_writes(expected, out_fixed(out, value, 2));
    }
}

TEST(quantities_read_well)
{
    assert_writes("1,234,567", out_grouped(out, 1234567));
    assert_writes("999 ns", out_duration(out, 999));
    assert_writes("1.00 ms", out_duration(out, 999700));
    assert_writes("7200 s", out_duration(out, 7200000000000));
    assert_writes("12.3 MB", out_size(out, 12345678));
    assert_writes("-0.50", out_fixed(out, -0.5, 2));
}

TEST(hostile_text_stays_text)
{
    const char *hostile = "a\033[2J\"</b>\n\xff\xc2\x9b\xc3\xa9";
    assert_writes("a\\x1b[2J\"</b>\\x0a\\xff\\xc2\\x9b\xc3\xa9", escape_terminal(out, hostile));
    assert_writes("\"a\\u001b[2J\\\"\\u003c/b>\\u000a\\ufffd\\u009b\xc3\xa9\"",
                  escape_json(out, hostile));
    assert_writes("a\\x1b[2J&#34;&#60;/b&#62;\\x0a\\xff\\xc2\\x9b\xc3\xa9",
                  escape_markup(out, hostile));
    assert_writes("\"f(a, \"\"b\"\")\"", escape_csv(out, "f(a, \"b\")"));
    assert_writes("'=1+1", escape_csv(out, "=1+1"));
    assert_writes("-1", escape_csv(out, "-1"));
    assert_writes("a\\|\\<b\\> @&#8288;c", escape_markdown(out, "a|<b> @c"));
}

TEST(escaped_random_bytes_hold_no_control_characters)
{
    uint64_t seed = 5;
    for (int i = 0; i < 5000; i++) {
        CLEANUP(out_deinit) struct out out = {0};
        uint64_t bytes[] = {random_next(&seed), random_next(&seed)};
        (i % 2 ? escape_json_bytes : escape_terminal_bytes)(&out, (char *)bytes, sizeof(bytes));
        for (size_t at = 0, length; at < out.length; at += length) {
            length = utf8_length(out.data + at, out.length - at);
            assert_true(length > 0 && (uint8_t)out.data[at] >= ' ' && out.data[at] != 0x7f);
        }
    }
}

TEST(json_has_no_nan_and_closes_what_it_opens)
{
    assert_writes("{\"schema\":1,\"a\":[0.25,null,1e+20]}\n", ({
                      struct json_writer json = {.out = out, .compact = true};
                      json_open_document(&json);
                      json_open_array(&json, "a");
                      json_put_real(&json, NULL, 0.25);
                      json_put_real(&json, NULL, __builtin_nan(""));
                      json_put_real(&json, NULL, 1e20);
                      json_close_array(&json);
                      json_close_object(&json);
                  }));
}

TEST(quantities_are_parsed_whole_or_not_at_all)
{
    uint64_t value = 0;
    assert_true(parse_size("1.5K", &value) && value == 1536);
    assert_true(parse_size("2MiB", &value) && value == 2 << 20);
    assert_true(parse_duration("250ms", 1, &value) && value == 250000000);
    assert_true(parse_duration("12345.678901234", 1000000000, &value) && value == 12345678901234);
    assert_true(parse_u64("0xff", &value) && value == 255);
    assert_false(parse_u64("18446744073709551616", &value) || parse_u64("-1", &value));
    assert_false(parse_size("1,5K", &value) || parse_size("-1", &value) ||
                 parse_size("1x", &value));
    assert_false(parse_duration("5 fortnights", 1, &value) || parse_duration("", 1, &value));
}

TEST(words_are_split_as_a_shell_would)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_VECTOR string_vector words = {0};
    const char *expected[] = {"a b", "c\"d", "e f", "", "$HOME"};
    assert_ok(split_words(" 'a b' \"c\\\"d\" e\\ f '' $HOME", &arena, &words));
    assert_int_equal(words.count, COUNT_OF(expected));
    for (size_t i = 0; i < words.count; i++)
        assert_string_equal(words.items[i], expected[i]);
    assert_fails_with(split_words("a 'b", &arena, &words), "quote is not closed");
}

TEST(the_nearest_names_come_first)
{
    struct suggestions suggestions = {.typed = "cylces"};
    const char *known[] = {"instructions", "cycle", "cycles", "cycles"};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        suggestions_consider(&suggestions, known[i]);
    assert_fails_with(error_suggest(error_new(ERROR_USAGE, "no"), &suggestions, NULL),
                      "did you mean cycles or cycle?");
}

RUN_TESTS(cmocka_unit_test(integers_agree_with_printf),
          cmocka_unit_test(fixed_widths_and_upper_case_agree_with_printf),
          cmocka_unit_test(two_decimals_agree_with_printf), cmocka_unit_test(quantities_read_well),
          cmocka_unit_test(hostile_text_stays_text),
          cmocka_unit_test(escaped_random_bytes_hold_no_control_characters),
          cmocka_unit_test(json_has_no_nan_and_closes_what_it_opens),
          cmocka_unit_test(quantities_are_parsed_whole_or_not_at_all),
          cmocka_unit_test(words_are_split_as_a_shell_would),
          cmocka_unit_test(the_nearest_names_come_first))
