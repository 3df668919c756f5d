#include "libtrace/include/text.h"

#include <glib.h>
#include <stdbool.h>

static bool moves_text(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);

    return type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
           type == G_UNICODE_PARAGRAPH_SEPARATOR || (character >= 0x202a && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *text_for_terminal(const char *text)
{
    GString *safe = g_string_new(NULL);

    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        bool is_valid = character <= 0x10ffff;
        const char *next = is_valid ? g_utf8_next_char(text) : text + 1;

        if (character == '\n' || character == '\t' || character == '\r')
            g_string_append(safe, character == '\n' ? "\\n" : character == '\t' ? "\\t" : "\\r");
        else if (!is_valid || (character < 0x80 && moves_text(character)))
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text);
        else if (moves_text(character))
            g_string_append_printf(safe, "\\u%04x", character);
        else
            g_string_append_len(safe, text, next - text);
        text = next;
    }
    return g_string_free(safe, FALSE);
}

char *text_for_csv(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *field = g_string_new(valid);
    char first = valid[strspn(valid, " ")];

    if (first && strchr("=+-@\t\r\n", first))
        g_string_prepend_c(field, '\'');
    if (strpbrk(field->str, ",;\"\t\r\n")) {
        g_string_replace(field, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(field, '"'), '"');
    }
    return g_string_free(field, FALSE);
}

int text_width(const char *text, int room, const char **end)
{
    int width = 0;

    for (*end = text; **end; *end = g_utf8_next_char(*end)) {
        gunichar character = g_utf8_get_char(*end);
        int cells = g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);

        if (width + cells > room)
            break;
        width += cells;
    }
    return width;
}
