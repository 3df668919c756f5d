#include <fnmatch.h>

#include "shm-layout/kinds.h"
#include "shm-layout/rules.h"
#include "tests/unit/unit.h"

static bool matches(const char *glob, const char *text)
{
    static struct shm_name name;

    name.plain_length = name.own_length = stpcpy(name.text, text) - name.text;
    return shm_glob_matches_name(glob, &name);
}

static void globs_match_as_fnmatch_does(void **state)
{
    static const char *const pieces[] = {"a", "b", "*", "?", "[ab]", "[!a]", "[a-c]", "\\*", "[]]"};

    (void)state;
    for (uint64_t round = 0, seed = 1; round < 200000; round++) {
        char glob[64] = "", text[8] = "", *end = glob;

        for (uint64_t left = next_random(&seed) % 6; left; left--)
            end = stpcpy(end, pieces[next_random(&seed) % (sizeof pieces / sizeof *pieces)]);
        for (uint64_t i = 0, length = next_random(&seed) % 6; i < length; i++)
            text[i] = "abc*]"[next_random(&seed) % 5];
        assert_int_equal(matches(glob, text), fnmatch(glob, text, 0) == 0);
    }
    assert_true(matches("caf?", "café"));
    assert_true(matches("operator[", "operator["));
}

static void a_rule_replaces_those_it_overrides(void **state)
{
    static struct shm_rules rules;

    (void)state;
    shm_rules_add(&rules, SHM_COUNT, "a");
    shm_rules_add(&rules, SHM_EXCLUDE, "a");
    shm_rules_add(&rules, SHM_EXCLUDE, "b");
    shm_rules_add(&rules, SHM_INCLUDE, "a");
    assert_int_equal(rules.size, 9);
    assert_memory_equal(rules.text, "ca\0-b\0+a", 9);
    shm_rules_add(&rules, SHM_INCLUDE, "*");
    assert_int_equal(rules.size, 6);
    assert_memory_equal(rules.text, "ca\0+*", 6);
}

static void field_lists_parse_or_are_refused(void **state)
{
    static const char *const faulty[] = {"k a",
                                         "k :int",
                                         "k a:integer",
                                         "k a:int a:int",
                                         "k a:int, b:int",
                                         "k a:float{1=x}",
                                         "k a:int{x=1}",
                                         "k a:int{1=unclosed"};
    struct shm_schema schema;

    (void)state;
    for (unsigned i = 0; i < SHM_BUILTIN_KINDS; i++)
        assert_null(shm_parse_kind(shm_builtin_kinds[i], &schema));
    for (size_t i = 0; i < sizeof faulty / sizeof *faulty; i++)
        assert_non_null(shm_parse_kind(faulty[i], &schema));
    assert_null(shm_parse_kind("k  perf::PAGE-FAULTS:uint\tb:int{-1=a b}", &schema));
    assert_int_equal(schema.field_count, 2);
    assert_int_equal(schema.fields[0].name.length, strlen("perf::PAGE-FAULTS"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(globs_match_as_fnmatch_does),
        cmocka_unit_test(a_rule_replaces_those_it_overrides),
        cmocka_unit_test(field_lists_parse_or_are_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
