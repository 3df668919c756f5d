/* The secret that `corering view` asks for. Both give it to g_free(), or NULL after saying why. */
#ifndef CLI_TOKEN_H
#define CLI_TOKEN_H

char *token_new(void);

/* If there is no such file, it makes one with a new token. */
char *token_from_file(const char *path);

#endif
