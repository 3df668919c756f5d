#!/bin/bash
# pages.sh BIN FOLDER: writes the man pages. They have no text of their own, and so cannot drift: it
# all comes from --help, docs/ and the header.
# shellcheck disable=SC2016 # Backquotes are Markdown's.
set -euo pipefail
bin=$1 folder=$2
header=libproducer/include/corering.h
date=$(date -u -d "@${SOURCE_DATE_EPOCH:-$(stat -c %Y docs/commands.md)}" +%F)

# page NAME SECTION SUMMARY SEE_ALSO, with Markdown on the standard input.
page() {
    {
        echo ".TH \"${1^^}\" $2 $date \"corering $VERSION\" \"corering manual\""
        printf '.nr HY 0\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n' "$1" "${3,}"
        {
            cat
            printf '\n# SEE ALSO\n\n%s\n\n' "$4"
            echo 'Pages that end in .md are in `share/doc/corering/docs` below the prefix.'
        } | awk -f packaging/man/roff.awk
    } >"$folder/man$2/$1.$2"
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

# The table at the top of commands.md links to the commands that it does not describe itself.
description() {
    local link links
    links=$(sed -n "/^## /q; /^| \`$1\` |/p" docs/commands.md | grep -oE '[a-z]+\.md[^)]*') ||
        links=commands.md#$1
    for link in $links; do
        section "$link" | sed -E "1,3{/^    (corering )?$1 /d}"
    done
}

# command_page NAME WORD HELP SEE_ALSO. The help is a usage line, a summary, and then the options.
command_page() {
    {
        printf '# SYNOPSIS\n\n`%s`\n\n' "$(sed -n '1s/^usage: //p' <<<"$3")"
        printf '# OPTIONS\n\n```\n%s\n```\n\n' "$(tail -n +5 <<<"$3")"
        printf '# DESCRIPTION\n\n%s\n\n' "$(description "$2")"
    } | page "$1" 1 "$(sed -n 3p <<<"$3")" "$4"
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
    awk 'NR > 2 && !NF { exit } NR > 2' README.md
    echo
    sed '1d; /^|/,$d' docs/commands.md
    printf '# COMMANDS\n\n| Command | Purpose |\n'
    sed -E 's/^ +([a-z]+) +(.*)/| `corering-\1`(1) | \2 |/' <<<"$commands"
} | page corering 1 'trace parallel programs, and read the traces' \
    '`collectord`(1), `corering`(3), `corering-config`(5)'
