# Bash completion for corering and collectord. Commands, options and most values come from --help.

_corering_words() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${current#"${2-}"}")
}

# Readline completes the paths, since it alone gets their quoting right.
_corering_paths() {
    compopt -o "$1"
}

_corering_sessions() {
    local segment
    for segment in "/dev/shm/corering-$EUID-"*; do
        [[ -O $segment && $segment != *[^[:alnum:]/._-]* ]] &&
            _corering_words "${segment#"/dev/shm/corering-$EUID-"}"
    done
}

# Fails unless the option takes a value.
_corering_value() {
    local option=$1 pattern=$'[[ ]'$1$'(, --[a-z-]+)? ([A-Za-z|:]+)[], \n]'

    [[ $option =~ ^--?[a-z][a-z-]*$ && $options =~ $pattern ]] || return 1
    local value=${BASH_REMATCH[2]}
    case "$command $option $value" in
    "export --to "*) _corering_words "perfetto chrome otf2 ctf paraver projections aftermath vms folded" ;;
    "top --sort "*) _corering_words "rank time busy span" ;;
    "run --trace "*)
        _corering_words "omp mpi pthread io functions malloc" "${current%"${current##*,}"}"
        ;;
    *" -s "* | *" --session "*) _corering_sessions ;;
    *" DIR") _corering_paths dirnames ;;
    *" FILE" | *" PATH") _corering_paths default ;;
    *"|"*) _corering_words "${value//|/ }" ;;
    esac
    return 0
}

# Completes the command that `run` runs, and fails if that has not begun.
_corering_other_command() {
    local at=2

    while ((at < COMP_CWORD)) && [[ ${COMP_WORDS[at]} == -* && ${COMP_WORDS[at]} != -- ]]; do
        [[ ${COMP_WORDS[at + 1]} == = ]] && ((at++))
        ((at += 2))
    done
    if ((at < COMP_CWORD)); then
        [[ ${COMP_WORDS[at]} == -- ]] && ((at++))
    elif [[ $at != "$COMP_CWORD" || $current == -* || $previous == -* ]]; then
        return 1
    fi
    if declare -F _command_offset >/dev/null; then
        _command_offset "$at"
    elif [[ $at == "$COMP_CWORD" && $current != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    else
        _corering_paths default
    fi
    return 0
}

_corering() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 command='' help options
    COMPREPLY=()

    # Bash makes three words of --format=csv.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [[ ${program##*/} != collectord ]]; then
        command=${COMP_WORDS[1]}
        if [[ $COMP_CWORD == 1 || $command == help ]]; then
            _corering_words "$("$program" --help 2>/dev/null | awk '/^  [a-z]/ { print $1 }')"
            [[ $current == -* ]] && _corering_words "--help --version"
            return 0
        fi
    fi
    [[ $command == run ]] && _corering_other_command && return 0

    help=$("$program" ${command:+"$command"} --help 2>/dev/null) || return 0
    # The usage line, and the left column of the table of options.
    options=$(sed -nE '1p; s/^ {1,6}((DIR, )?-[^ ]*( [^ ]+)*).*/ \1 /p' <<<"$help")$'\n'
    _corering_value "$previous" && return 0

    if [[ $current == -* || -z $command ]]; then
        _corering_words "$(grep -oE -- '--[a-z][a-z-]*' <<<"$options --help --version" | sort -u)"
    elif [[ $command == ctl ]]; then
        local verbs=${help%%$'\n'*}
        verbs=${verbs##*] }
        verbs=${verbs// GLOB/}
        [[ " ${COMP_WORDS[*]:2:COMP_CWORD-2} " =~ \ ($verbs)\  ]] && return 0
        _corering_words "${verbs//|/ }"
        _corering_paths dirnames
    elif [[ $command == diff ]]; then
        _corering_paths default
    elif [[ ${help%%$'\n'*} == *DIR* ]]; then
        _corering_paths dirnames
    fi
    return 0
}

complete -F _corering corering collectord
