# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# Sourced by scenarios in dom0.
set -e
cd /out

# is_built_in: whether the sampler is a part of this Xen, and so no live patch.
is_built_in() {
    [ -z "$(find /var/lib/domprof /usr/lib/domprof -name '*.livepatch' 2>/dev/null)" ]
}

# live_patches: lists them. A Xen with the sampler built in may have no live patching at all.
live_patches() {
    xen-livepatch list 2>/dev/null || is_built_in
}

# step NAME COMMAND...: keeps the status and output of a command that may fail.
step() {
    name=$1
    shift
    status=0
    "$@" >"$name.out" 2>"$name.err" || status=$?
    echo "$status" >"$name.status"
}

# begin NAME OPTION...: starts a recording into NAME.data, and waits until it samples.
# The emulator is so slow that the default throttle would leave the tests too few samples.
begin() {
    recording=$1
    shift
    : >"$recording.err"
    domprof record --max-cost 25 -o "$recording.data" "$@" 2>"$recording.err" &
    recorder=$!
    until grep -q sampling "$recording.err"; do
        kill -0 "$recorder"
        sleep 0.1
    done
}

# end SIGNAL: ends that recording, and keeps its status and what it left in Xen.
end() {
    kill "-$1" "$recorder"
    status=0
    wait "$recorder" 2>/dev/null || status=$?
    echo "$status" >"$recording.status"
    live_patches >"$recording.livepatches"
}

# revert: takes the sampler away from under that recording.
revert() {
    # The agent may unload it before xen-livepatch has seen the result.
    xen-livepatch revert domprof >/dev/null 2>&1 || :
    wait "$recorder" || :
}

# console_count GUEST PATTERN: how many lines of its console match, over all of its lives.
console_count() {
    grep -c "$2" "/var/log/xen/console/guest-$1.log" || :
}

# edit_bytes FILE SCRIPT: prints the file, with sed's SCRIPT applied to its bytes in hex.
edit_bytes() {
    od -An -v -tx1 "$1" | tr -d '\n' | sed "$2" | xxd -r -p
}

# xen_build_id: as edit_bytes spells it.
xen_build_id() {
    xl info build_id | sed 's/../& /g'
}

# make_twin PAYLOAD: prints another live patch, with "domprog" for "domprof" and its own build-id.
make_twin() {
    note='03 00 00 00 47 4e 55 00' xen_id=$(xen_build_id)
    edit_bytes "$1" "s/64 6f 6d 70 72 6f 66/64 6f 6d 70 72 6f 67/g; s/$note $xen_id/XEN/g
        s/$note .. ../$note 00 00/; s/XEN/$note $xen_id/g"
}
