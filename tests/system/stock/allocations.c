/* Each allocation call once, with sizes that nothing else asks for. */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>

int main(void)
{
    volatile size_t too_much = SIZE_MAX / 2;
    void *volatile blocks[4];
    void *aligned = NULL;
    int failed = 0;

    errno = EDOM;
    blocks[0] = malloc(1000001);
    blocks[1] = calloc(2, 1000001);
    blocks[0] = realloc(blocks[0], 3000003);
    blocks[2] = aligned_alloc(64, 4000000);
    failed |= posix_memalign(&aligned, 64, 5000005);
    blocks[3] = aligned;
    failed |= errno != EDOM;

    void *volatile refused = realloc(blocks[1], too_much);

    if (refused || errno != ENOMEM)
        abort();
    for (int i = 0; i < 4; i++)
        free(blocks[i]);
    return failed;
}
