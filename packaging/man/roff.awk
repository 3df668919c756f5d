# Turns the Markdown that docs/ uses into man macros. A table becomes a list, which suits a terminal.

function replace(text, old, new,    at, result) {
    for (result = ""; (at = index(text, old)); text = substr(text, at + length(old)))
        result = result substr(text, 1, at - 1) new
    return result text
}

function literal(text) {
    text = replace(replace(text, "\\", "\\e"), "-", "\\-")
    text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
    return replace(replace(text, "~", "\\(ti"), "^", "\\(ha")
}

function emphasize(text, mark, font,    width) {
    width = length(mark)
    gsub(/\*/, "\\*", mark)
    while (match(text, mark "[^* ][^*]*" mark))
        text = substr(text, 1, RSTART - 1) font substr(text, RSTART + width, RLENGTH - 2 * width) \
               "\\fP" substr(text, RSTART + RLENGTH)
    return text
}

# A link keeps its words, and names the page that it leads to.
function unlink(text,    link, words, page) {
    while (match(text, /!?\[[^]]*\]\([^)]*\)/)) {
        link = substr(text, RSTART, RLENGTH)
        words = substr(link, index(link, "[") + 1, index(link, "](") - index(link, "[") - 1)
        page = substr(link, index(link, "](") + 2)
        sub(/[#)].*/, "", page)
        if (page ~ /\.md$/ && page != words)
            words = words " (" page ")"
        text = replace(text, link, words)
    }
    return text
}

function inline(text,    parts, count, i, result) {
    count = split(unlink(text), parts, "`")
    for (i = 1; i <= count; i++)
        if (i % 2)
            result = result emphasize(emphasize(replace(parts[i], "\\", "\\e"), "**", "\\fB"), "*", "\\fI")
        else
            result = result "\\fB" literal(parts[i]) "\\fP"
    return "\\&" result
}

function enter(new) {
    if (block == new)
        return
    if (block == "code")
        print ".EE\n.RE"
    else if (words != "")
        print inline(words)
    if (new ~ /code|text|table/ && !after_heading)
        print ".PP"
    if (new == "code")
        print ".RS 4\n.EX"
    after_heading = after_heading && new == ""
    block = new
    words = blanks = ""
}

function code(text) {
    enter("code")
    print blanks "\\&" literal(text)
    blanks = ""
}

function row(    cells, count, i) {
    count = split(replace($0, "\\|", SUBSEP), cells, / *\| */) - 1
    for (i = 2; i <= count; i++)
        cells[i] = replace(cells[i], SUBSEP, "|")
    if (block != "table") {
        enter("table")
        for (i = 2; i <= count; i++)
            titles[i] = cells[i]
        print inline("*" titles[2] (count == 3 ? " / " titles[3] : "") "*")
    } else if (cells[2] !~ /^:?--+:?$/) {
        print ".TP\n" inline(cells[2])
        for (i = 3; i <= count; i++)
            if (cells[i] != "")
                print inline((count > 3 ? titles[i] ": " : "") cells[i]) (i < count ? "\n.br" : "")
    }
}

/^```/ { enter(""); fenced = !fenced; next }
fenced { code($0); next }
/^ *$/ { if (block == "code") blanks = blanks "\\&\n"; else enter(""); next }
/^    / && (block == "" || block == "code") { code(substr($0, 5)); next }
/^\|/ { row(); next }
/^#+ / {
    enter("")
    print ($1 == "#" ? ".SH" : ".SS")
    sub(/^#+ /, "")
    print inline($0)
    after_heading = 1
    next
}
/^(-|[0-9]+\.) / {
    enter("")
    enter("item")
    print ".IP " ($1 == "-" ? "\\(bu" : $1) " 3"
    sub(/^[^ ]+ /, "")
}
{
    if (block != "item")
        enter("text")
    sub(/^ +/, "")
    words = words (words == "" ? "" : " ") $0
}
END { enter("") }
