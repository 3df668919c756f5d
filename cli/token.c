#include "cli/token.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"

#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._~+/="

enum { TOKEN_RANDOM_BYTES = 16, MIN_TOKEN_LENGTH = 16, MAX_TOKEN_LENGTH = 256 };

char *token_new(void)
{
    unsigned char bytes[TOKEN_RANDOM_BYTES];

    if (getentropy(bytes, sizeof(bytes)) != 0) {
        command_warn("cannot make a token: %s", g_strerror(errno));
        return NULL;
    }

    GString *token = g_string_new(NULL);
    for (size_t i = 0; i < sizeof(bytes); i++)
        g_string_append_printf(token, "%02x", bytes[i]);
    return g_string_free(token, FALSE);
}

static char *create_token_file(const char *path, int fd)
{
    char *token = token_new();

    if (token && dprintf(fd, "%s\n", token) < 0) {
        command_warn("cannot write %s: %s", path, g_strerror(errno));
        g_clear_pointer(&token, g_free);
    }
    if (!token)
        unlink(path);
    return token;
}

static char *read_token_file(const char *path, int fd)
{
    char text[2 * MAX_TOKEN_LENGTH] = "";
    struct stat status;
    ssize_t size = read(fd, text, sizeof(text) - 1);

    if (size < 0 || fstat(fd, &status) != 0) {
        command_warn("cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    if (status.st_mode & S_IROTH)
        command_warn("every user can read the token in %s; chmod 600 would keep it secret", path);

    bool has_zero = strlen(text) != (size_t)size;
    char *token = g_strstrip(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0));
    size_t length = strspn(token, TOKEN_CHARACTERS);
    if (has_zero || token[length] || length < MIN_TOKEN_LENGTH || length > MAX_TOKEN_LENGTH) {
        command_warn("%s must hold one token of %d to %d letters, digits or -._~+/= "
                     "(remove the file to get a new one)",
                     path, MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
        return NULL;
    }
    return g_strdup(token);
}

char *token_from_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool created = fd >= 0;

    if (!created && errno == EEXIST)
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        command_warn("cannot open %s: %s", path, g_strerror(errno));
        return NULL;
    }

    char *token = (created ? create_token_file : read_token_file)(path, fd);
    close(fd);
    return token;
}
