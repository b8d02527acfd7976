# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh disable=SC2034
# The parser of guest specs, for lab-guest in dom0 and for tests/lab/run outside.

FIELDS='name=, type=, kernel=, vcpus=, memory=, maxmem=, programs=, append= and run='
PROGRAMS='perf python3 sqlite3 xz'

refuse_spec() {
    printf "guest '%s': %s\n" "$spec" "$1" >&2
    exit 2
}

# Sets programs to the names in $1, in one fixed order and with spaces between them.
parse_programs() {
    programs='' others=+$1+
    for program in $PROGRAMS; do
        case $others in
        *+"$program"+*)
            programs=${programs:+$programs }$program
            others=${others%%+"$program"+*}+${others#*+"$program"+}
            ;;
        esac
    done
    [ "$others" = + ] || refuse_spec "programs= takes each of $PROGRAMS at most once, joined by +"
}

# Sets a variable for each of FIELDS from the spec in $1, or exits.
parse_spec() {
    spec=$1 name='' type='' kernel=6.1 vcpus=1 memory='' maxmem='' programs='' append='' run=''
    rest=$spec,
    while [ -n "$rest" ]; do
        field=${rest%%,*} rest=${rest#*,}
        value=${field#*=}
        case $field in
        name=*) name=$value ;;
        type=*) type=$value ;;
        kernel=*) kernel=$value ;;
        vcpus=*) vcpus=$value ;;
        memory=*) memory=$value ;;
        maxmem=*) maxmem=$value ;;
        programs=*) parse_programs "$value" ;;
        append=*) append="$append $value" ;;
        run=*) run=$value ;;
        *) refuse_spec "'$field' is not one of $FIELDS" ;;
        esac
    done
    case $name in
    '' | [!A-Za-z]* | *[!A-Za-z0-9._-]*)
        refuse_spec 'name= must be a letter followed by letters, digits, ".", "_" or "-"' ;;
    esac
    case $type in
    pv | pvh | hvm) ;;
    *) refuse_spec 'type= must be pv, pvh or hvm' ;;
    esac
    [ -z "$programs" ] || : "${memory:=640}"
    for number in "vcpus=$vcpus" "memory=${memory:=384}" "maxmem=${maxmem:=$memory}"; do
        case ${number#*=} in
        '' | 0* | *[!0-9]*) refuse_spec "${number%%=*}= must be a positive whole number" ;;
        esac
    done
    [ "$maxmem" -ge "$memory" ] || refuse_spec "maxmem= must be at least memory=, which is $memory"
    case $append in
    *[\"\'\\\$\;]*) refuse_spec 'append= cannot hold quotes, "\", "$" or ";"' ;;
    esac
}
