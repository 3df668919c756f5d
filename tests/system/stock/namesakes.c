/*
 * Built several times over into one program or library, with another PART each time. Each part has
 * its own `helper`, and its own copy of `shared`.
 */
#include <stdio.h>

static void shared(void)
{
}

#if PART == 1
static void helper(void) /* line: first helper */
{
    shared();
}
#else
static void helper(void) /* line: second helper */
{
    shared();
}
#endif

void first_part(void), second_part(void);

#if PART == 1
void first_part(void)
{
    helper();
}
#else
void second_part(void)
{
    helper();
    helper();
}

/* With an argument, it waits for a line after each round. */
int main(int argc, char **argv)
{
    (void)argv;
    do {
        first_part();
        second_part();
    } while (argc > 1 && getchar() != EOF);
    return 0;
}
#endif
