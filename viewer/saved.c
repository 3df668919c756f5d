#include "viewer/saved.h"

#include "analysis/heat_map.h"
#include "analysis/json.h"
#include "libtrace/include/text.h"
#include "viewer/assets.h"
#include "viewer/flame.h"

enum { MAX_FRAMES = 4000 };

static const char *text_of_asset(const char *name)
{
    g_autofree char *path = g_strconcat("/", name, NULL);

    return assets_find(path)->text;
}

static void append_text(GString *page, const char *text)
{
    g_autofree char *visible = text_for_terminal(text);
    g_autofree char *escaped = g_markup_escape_text(visible, -1);

    g_string_append(page, escaped);
}

static void append_json(GString *page, const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII);

    /* No "<", since "</script" and "<!--" mean something even inside a script's strings. */
    for (const char *at = text; *at; at++) {
        if (*at == '<')
            g_string_append(page, "\\u003c");
        else
            g_string_append_c(page, *at);
    }
    free(text);
}

/* Adds a module and all that it imports. In a data: URL, imports must be by bare names. */
static void add_module(json_t *imports, const GRegex *import, const char *name)
{
    if (json_object_get(imports, name))
        return;

    const char *text = text_of_asset(name);
    g_autofree char *bare = g_regex_replace(import, text, -1, 0, "\\1\\2", 0, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)bare, strlen(bare));
    g_autoptr(GMatchInfo) match = NULL;

    json_object_set_new(imports, name, json_sprintf("data:text/javascript;base64,%s", encoded));
    for (g_regex_match(import, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *imported = g_match_info_fetch(match, 2);

        add_module(imports, import, imported);
    }
}

static void append_modules(GString *page)
{
    g_autoptr(GRegex) import =
        g_regex_new("^(import [^;]* from \")\\./(\\w+\\.js)", G_REGEX_MULTILINE, 0, NULL);
    json_auto_t *map = json_pack("{s{}}", "imports");

    add_module(json_object_get(map, "imports"), import, "saved.js");
    append_json(page, map);
}

static void append_remarks(GString *page, const json_t *texts)
{
    for (size_t i = 0; i < json_array_size(texts); i++) {
        g_string_append(page, "<p class=\"quiet\">");
        append_text(page, json_string_value(json_array_get(texts, i)));
        g_string_append(page, "</p>\n");
    }
}

/* As markup, so that they can be read where scripts do not run. */
static void append_findings(GString *page, const json_t *report)
{
    const json_t *findings = json_object_get(report, "findings");

    g_string_append(page, json_array_size(findings) ? "<ol>\n" : "<p>None.</p>\n<ol>");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);

        g_string_append(page, "<li><span>");
        append_text(page, string_at(finding, "text"));
        g_string_append(page, "</span>");
        if (number_at(finding, "share") > 0 && !json_object_get(finding, "gpu"))
            g_string_append_printf(page,
                                   " <span class=\"quiet\">[%.0f%% of the workers' time]</span>",
                                   100 * number_at(finding, "share"));
        g_string_append(page, "</li>\n");
    }
    g_string_append(page, "</ol>\n");
    append_remarks(page, json_object_get(json_object_get(report, "unknown"), "findings"));
    append_remarks(page, json_object_get(report, "notes"));
}

static void append_title(GString *page, const char *directory, const struct selection *selection)
{
    append_text(page, directory);
    for (guint i = 0; selection->words && i < selection->words->len; i++) {
        g_string_append(page, " --");
        append_text(page, selection->words->pdata[i]);
    }
}

static bool add_flame(json_t *data, const char *directory, const struct flame_query *query,
                      char error[TRACE_ERROR_SIZE])
{
    json_t *flame = flame_build(directory, query, error);

    json_object_del(flame, "workers");
    return json_array_append_new(json_object_get(data, "flames"), flame) == 0;
}

static json_t *build_data(const char *directory, const json_t *report,
                          const struct replay_options *how, char error[TRACE_ERROR_SIZE])
{
    json_t *trace = json_object_get(report, "trace");
    json_auto_t *data = json_pack("{sO s[]}", "trace", trace, "flames");
    struct selection selection = *how->selection;
    struct flame_query query = {FLAME_SAMPLES, *how, .max_frames = MAX_FRAMES};

    /* The report has told of any damage. Of a growing trace, the pictures show the same part. */
    query.replay.on_problem = NULL;
    query.replay.selection = &selection;
    if (!json_is_true(json_object_get(trace, "complete")) && sum_at(trace, "selected_ns") > 0) {
        selection.from_ns =
            selection.last_ns ? (int64_t)sum_at(trace, "from_ns") : selection.from_ns;
        selection.last_ns = 0;
        selection.to_ns = (int64_t)sum_at(trace, "to_ns");
        selection.has_to = true;
    }
    if (sum_at(trace, "samples") > 0 && !add_flame(data, directory, &query, error))
        return NULL;
    query.source = FLAME_SPANS;
    if (!add_flame(data, directory, &query, error) ||
        json_object_set_new(data, "heat", heat_map_build(directory, &query.replay, error)) != 0)
        return NULL;
    return json_incref(data);
}

GString *saved_report(const char *directory, const json_t *report, const struct replay_options *how,
                      char error[TRACE_ERROR_SIZE])
{
    json_auto_t *data = build_data(directory, report, how, error);

    if (!data)
        return NULL;

    /* Every other piece of the frame names what goes there. */
    g_auto(GStrv) pieces = g_strsplit(text_of_asset("saved.html"), "@", -1);
    GString *page = g_string_new(NULL);
    for (size_t i = 0; pieces[i]; i++) {
        if (i % 2 == 0)
            g_string_append(page, pieces[i]);
        else if (g_str_equal(pieces[i], "TITLE"))
            append_title(page, directory, how->selection);
        else if (g_str_equal(pieces[i], "FINDINGS"))
            append_findings(page, report);
        else if (g_str_equal(pieces[i], "DATA"))
            append_json(page, data);
        else if (g_str_equal(pieces[i], "MODULES"))
            append_modules(page);
        else
            g_string_append(page, text_of_asset(pieces[i]));
    }
    return page;
}
