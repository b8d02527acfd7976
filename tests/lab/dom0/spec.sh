# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2034
# The parser of guest specs, for lab-guest in dom0 and for tests/lab/run outside.

refuse_spec() {
    printf "guest '%s': %s\n" "$spec" "$1" >&2
    exit 2
}

# Sets name, type, kernel, vcpus, append and run from the spec in $1, or exits.
parse_spec() {
    spec=$1 name='' type='' kernel=6.1 vcpus=1 append='' run=''
    rest=$spec,
    while [ -n "$rest" ]; do
        field=${rest%%,*} rest=${rest#*,}
        value=${field#*=}
        case $field in
        name=*) name=$value ;;
        type=*) type=$value ;;
        kernel=*) kernel=$value ;;
        vcpus=*) vcpus=$value ;;
        append=*) append="$append $value" ;;
        run=*) run=$value ;;
        *) refuse_spec "'$field' is none of name=, type=, kernel=, vcpus=, append= and run=" ;;
        esac
    done
    case $name in
    '' | [!A-Za-z]* | *[!A-Za-z0-9._-]*)
        refuse_spec 'name= must be a letter followed by letters, digits, ".", "_" or "-"' ;;
    esac
    case $type in
    pv | pvh) ;;
    hvm) refuse_spec 'type=hvm is not supported yet; use pv or pvh' ;;
    *) refuse_spec 'type= must be pv or pvh' ;;
    esac
    case $vcpus in
    '' | 0* | *[!0-9]*) refuse_spec 'vcpus= must be a positive whole number' ;;
    esac
    case $append in
    *[\"\'\\\$\;]*) refuse_spec 'append= cannot hold quotes, "\", "$" or ";"' ;;
    esac
}
