#include "libproducer/counters.h"

void counters_read_at_span(cr_name name, int is_begin)
{
    (void)is_begin;
    cr_read_counters(name);
}

void cr_read_counters(cr_name name)
{
    (void)name;
}

void cr_use_counter_set(unsigned set)
{
    (void)set;
}

void cr_reset_counters(void)
{
}
