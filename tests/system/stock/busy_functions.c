/* Calls one function so often that its records fill a small ring before it has a name. */
static void frequent(void)
{
}

static void rare(void)
{
}

int main(void)
{
    for (int i = 0; i < 300000; i++) {
        frequent();
        if (i % 100000 == 0)
            rare();
    }
    return 0;
}
