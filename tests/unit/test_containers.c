#include "base/interner.h"
#include "base/map.h"
#include "base/random.h"
#include "check.h"

TEST(map_agrees_with_a_plain_array)
{
    enum { KEYS = 5000 };
    static uint64_t expected[KEYS];
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t seed = 1;
    uint64_t total = 0;
    for (int step = 0; step < 4 * KEYS; step++) {
        uint64_t key = step ? random_below(&seed, KEYS) : 0;
        uint64_t *value;
        assert_ok(map_slot(&map, key << 40, &value));
        assert_int_equal(*value, expected[key]);
        *value = ++expected[key];
        total++;
    }
    for (uint64_t key = 0; key < KEYS; key++) {
        const uint64_t *value = map_find(&map, key << 40);
        assert_int_equal(value ? *value : 0, expected[key]);
    }
    struct map_entry entry;
    size_t visited = 0;
    for (size_t position = 0; map_next(&map, &position, &entry); visited++)
        total -= entry.value;
    assert_int_equal(visited, map.count);
    assert_int_equal(total, 0);
}

TEST(interner_gives_equal_keys_one_id_and_keeps_their_bytes)
{
    CLEANUP(interner_deinit) struct interner interner = {0};
    uint64_t seed = 2;
    for (int step = 0; step < 20000; step++) {
        uint8_t key[40] = {0};
        size_t size = random_below(&seed, sizeof(key));
        key[random_below(&seed, sizeof(key))] = (uint8_t)random_below(&seed, 4);
        uint32_t before = interner_count(&interner);
        uint32_t found = before;
        uint32_t id;
        bool known = interner_find(&interner, key, size, &found);
        assert_ok(intern(&interner, key, size, &id));
        assert_int_equal(id, found);
        assert_int_equal(interner_count(&interner), before + !known);
        assert_int_equal(interner_key_size(&interner, id), size);
        assert_memory_equal(interner_key(&interner, id), key, size);
    }
    assert_in_range(interner_count(&interner), 2000, 40 + 3 * 39 * 40 / 2);
}

TEST(interning_many_gives_the_ids_of_one_at_a_time)
{
    CLEANUP(interner_deinit) struct interner together = {0};
    CLEANUP(interner_deinit) struct interner singly = {0};
    static const uint8_t text[] =
        "a key is any stretch of this text, so keys repeat within a batch";
    uint64_t seed = 5;
    for (size_t count = 0; count < 64; count++) {
        struct bytes keys[64] = {0};
        uint32_t ids[64];
        for (size_t i = 0; i < count; i++)
            keys[i] = (struct bytes){text + random_below(&seed, 30), random_below(&seed, 30)};
        assert_ok(intern_many(&together, keys, count, ids));
        for (size_t i = 0; i < count; i++) {
            uint32_t id;
            assert_ok(intern(&singly, keys[i].data, keys[i].size, &id));
            assert_int_equal(ids[i], id);
        }
    }
}

TEST(vector_keeps_items_and_zeroes_an_extension)
{
    AUTO_VECTOR VECTOR(int) numbers = {0};
    for (int i = 1; i <= 100; i++)
        assert_ok(VECTOR_PUSH(&numbers, i));
    assert_ok(VECTOR_EXTEND_TO(&numbers, 1000));
    int sum = 0;
    VECTOR_EACH (number, &numbers)
        sum += *number;
    assert_int_equal(sum, 5050);
    assert_fails_with(VECTOR_RESERVE(&numbers, SIZE_MAX), "out of memory");
}

RUN_TESTS(cmocka_unit_test(map_agrees_with_a_plain_array),
          cmocka_unit_test(interner_gives_equal_keys_one_id_and_keeps_their_bytes),
          cmocka_unit_test(interning_many_gives_the_ids_of_one_at_a_time),
          cmocka_unit_test(vector_keeps_items_and_zeroes_an_extension))
