# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=bash

_domprof() {
    local current=$2 option=$3 name=build-payload position=$COMP_CWORD flags='' words='' kind=''

    if [[ ${1##*/} == domprof ]]; then
        local at=1
        ((COMP_CWORD > 1)) && [[ ${COMP_WORDS[1]} == --no-pager ]] && at=2
        name=${COMP_WORDS[at]} position=$((COMP_CWORD - at))
        ((position == 0)) && name=help
    fi
    # Bash makes three words of --option=value.
    [[ $option == = ]] && option=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $current == = ]] && current=

    case $name in
    help) words='COMMANDS' ;;
    # Each command's case goes here.
    esac

    [[ $current == -* ]] && words=$flags kind=
    if [[ $kind ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t COMPREPLY < <(compgen -A "$kind" -- "$current")
    else
        local last=${current##*,}
        mapfile -t COMPREPLY < <(compgen -P "${current%"$last"}" -W "$words" -- "$last")
    fi
}

complete -F _domprof domprof domprof-build-payload
