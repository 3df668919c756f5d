/* A library that calls back through a static function, named by -DWORK. */
#ifndef WORK
#define WORK work
#endif

void enter(void (*callback)(void));

__attribute__((noinline)) static void WORK(void (*callback)(void))
{
    callback();
    __asm__ volatile("");
}

void enter(void (*callback)(void))
{
    WORK(callback);
    __asm__ volatile("");
}
