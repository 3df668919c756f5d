# Bash completion for corering and collectord. `COMMAND --list-options` tells it each command's table.

_corering_words() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -P "${2-}" -W "$1" -- "${current#"${2-}"}")
}

_corering_sessions() {
    local segment
    for segment in "/dev/shm/corering-$EUID-"*; do
        [[ -O $segment && $segment != *[^[:alnum:]/._-]* ]] &&
            _corering_words "${segment#"/dev/shm/corering-$EUID-"}"
    done
}

# Takes an option, or "operands". Readline completes paths, since it alone gets their quoting right.
_corering_value() {
    case ${values[$1]} in
    DIR | NEW) compopt -o dirnames ;;
    FILE | PATH) compopt -o default ;;
    SESSION) _corering_sessions ;;
    esac
    _corering_words "${choices[$1]}" "${current%"${current##*,}"}"
}

# Completes the command that `run` runs, and fails if that has not begun.
_corering_other_command() {
    local at=2 word

    while word=${COMP_WORDS[at]} && ((at < COMP_CWORD)) && [[ $word == -* && $word != -- ]]; do
        [[ ${COMP_WORDS[at + 1]} == = ]] && ((at++))
        [[ ${values[$word]:--} == - ]] || ((at++))
        ((at++))
    done
    if ((at < COMP_CWORD)); then
        [[ ${COMP_WORDS[at]} == -- ]] && ((at++))
    elif [[ $at != "$COMP_CWORD" || $current == -* ]]; then
        return 1
    fi
    if declare -F _command_offset >/dev/null; then
        _command_offset "$at"
    elif [[ $at == "$COMP_CWORD" && $current != */* ]]; then
        mapfile -t COMPREPLY < <(compgen -c -- "$current")
    else
        compopt -o default
    fi
    return 0
}

_corering() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 command='' long='' name value words
    local -A values=() choices=()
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
    while read -r name value words; do
        values[$name]=$value choices[$name]=$words
        [[ $name == --* ]] && long+=" $name"
    done < <("$program" ${command:+"$command"} --list-options 2>/dev/null)
    [[ $long ]] || return 0

    if [[ ${values[operands]} == COMMAND ]] && _corering_other_command; then
        return 0
    elif [[ $previous == -* && ${values[$previous]:--} != - ]]; then
        _corering_value "$previous"
    elif [[ $current == -* || -z $command ]]; then
        _corering_words "$long"
    else
        # A command takes one action, such as ctl's pause.
        for name in ${choices[operands]}; do
            [[ " ${COMP_WORDS[*]:2:COMP_CWORD-2} " == *" $name "* ]] && return 0
        done
        _corering_value operands
    fi
    return 0
}

complete -F _corering corering collectord
