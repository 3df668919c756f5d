#!/bin/bash
# pages.sh BIN FOLDER: writes the man pages. They have no text of their own, and so cannot drift: it
# all comes from --help, docs/ and the header.
# shellcheck disable=SC2016 # Backquotes are Markdown's.
set -euo pipefail
bin=$1 folder=$2
header=libproducer/include/corering.h
date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(stat -c %Y docs/commands.md)}" +%F)

# A table of sentences does not fit a terminal, so each row becomes an entry of a definition list.
tables_to_lists() {
    awk '
        /^```/ { fenced = !fenced }
        row && !/^\|/ { print "\n<!-- Or an indented example would continue the last entry. -->" }
        fenced || !/^\|/ { row = 0; print; next }
        { gsub(/\\\|/, "\\&#124;"); count = split($0, cells, / *\| */) - 1 }
        ++row == 1 { for (i = 2; i <= count; i++) titles[i] = cells[i] }
        row > 2 {
            printf "\n%s\n:", cells[2]
            for (i = 3; i <= count; i++)
                if (cells[i] != "")
                    printf " %s%s", (count > 3 && titles[i] ? titles[i] ": " : "") cells[i],
                        i < count && cells[i] !~ /\.$/ ? ";" : ""
            print ""
        }' | sed 's/&#124;/|/g'
}

# page NAME SECTION SUMMARY SEE_ALSO, with Markdown on the standard input. A link keeps its words, and
# names the page that it leads to. Hyphenation is off, so that a name can be searched for.
page() {
    {
        printf '# NAME\n\n%s - %s\n\n' "$1" "${3,}"
        cat
        printf '\n# SEE ALSO\n\n%s\n\n' "$4"
        echo 'Pages that end in .md are in `share/doc/corering/docs` below the prefix.'
    } | tables_to_lists | sed -E 's/(\]\([a-z-]+\.md)[^)]*\)/\1)/g; s/\]\(#[^)]*\)/]()/g' |
        lowdown -s -tman --out-no-smarty --parse-no-super --parse-no-intraemph --parse-no-metadata \
            -M "title=${1^^}" -M "section=$2" -M "date=$date" -M "source=corering $VERSION" \
            -M 'volume=corering manual' |
        sed 's/\\fC/\\fB/g; s/ <\\fI\\fR>//g; /^\.TH /a .nr HY 0\n.nh\n.ad l' >"$folder/man$2/$1.$2"
}

# section PAGE[#ANCHOR]: that part of the manual, without its heading.
section() {
    awk -v wanted="${1#*.md}" '
        /^```/ { fenced = !fenced }
        /^#+ / && !fenced {
            anchor = tolower(substr($0, length($1) + 2))
            gsub(/[^a-z0-9 _-]/, "", anchor)
            gsub(/ /, "-", anchor)
            if (length($1) <= level) exit
            if (!level && (wanted == "" || wanted == "#" anchor)) { level = length($1); next }
        }
        level' "docs/${1%%#*}"
}

# The part of the manual about a command: where a table in commands.md sends the reader, else its
# section of that page. Its own synopsis is left out.
description() {
    local link links text
    links=$(grep -m 1 -E "^\| \`(corering )?$1\` \|" docs/commands.md | grep -oE '[a-z-]+\.md[^)]*') ||
        links="commands.md#$1 commands.md#corering-$1"
    text=$(for link in $links; do
        section "$link" | sed -E "1,3{/^    (corering )?$1 /d}"
    done)
    echo "${text:-See [the commands](commands.md).}"
}

# command_page NAME WORD HELP SEE_ALSO. The help has paragraphs: usage, summary, and then the options.
command_page() {
    local usage=${3%%$'\n\n'*} rest=${3#*$'\n\n'}
    {
        printf '# SYNOPSIS\n\n```\n%s\n```\n\n' "$(cut -c8- <<<"$usage")"
        printf '# OPTIONS\n\n```\n%s\n```\n\n' "${rest#*$'\n\n'}"
        printf '# DESCRIPTION\n\n%s\n\n' "$(description "$2")"
    } | page "$1" 1 "${rest%%$'\n'*}" "$4"
}

declarations() {
    sed -n '/^\/\* Input past a limit/,$p' "$header" |
        sed -E '/^#(if|endif|include|pragma)/d; /^}$/d; s/^CR_API_ //; s/ CR_ELSE_\([^)]*\)//' | cat -s
}

rm -rf "$folder"
mkdir -p "$folder"/man{1,3,5}
commands=$("$bin/corering" --help | grep '^  [a-z]')

help=$("$bin/collectord" --help)
command_page collectord collectord "$help" '`corering`(1), `corering-config`(5)'
while read -r command _; do
    help=$("$bin/corering" "$command" --help)
    command_page "corering-$command" "$command" "$help" '`corering`(1)'
done <<<"$commands"

printf '# DESCRIPTION\n\n%s\n' "$(section config.md)" |
    page corering-config 5 'settings of collectord and corering run' '`collectord`(1), `corering-run`(1)'

printf '# DESCRIPTION\n\n%s\n\n# DECLARATIONS\n\n```\n%s\n```\n' "$(section api.md)" "$(declarations)" |
    page corering 3 'record events from C and C++' '`corering`(1)'
sed -nE 's/^CR_API_ [^(]*(cr_[a-z0-9_]*[a-z0-9])\(.*/\1/p' "$header" | while read -r function; do
    echo '.so man3/corering.3' >"$folder/man3/$function.3"
done

# Last, since make takes it for all of them.
{
    printf '# SYNOPSIS\n\n`corering COMMAND [OPTION...]`\n\n# DESCRIPTION\n\n'
    # The README's first paragraph, without the sentence that leads to its example.
    awk 'NR > 2 && !NF { exit } NR > 2' README.md | sed -z 's/ [^.]*:\n$/\n/'
    echo
    sed '1d; /^|/,$d' docs/commands.md
    printf '# COMMANDS\n'
    sed -E 's/^ +([a-z]+) +(.*)/\n`corering-\1`(1)\n: \2/' <<<"$commands"
} | page corering 1 'trace parallel programs, and read the traces' \
    '`collectord`(1), `corering`(3), `corering-config`(5)'
