# SPDX-License-Identifier: GPL-2.0-or-later
# shellcheck shell=sh
# Sourced by scenarios in dom0.
set -e
cd /out

# step NAME COMMAND...: keeps the status and output of a command that may fail.
step() {
    name=$1
    shift
    status=0
    "$@" >"$name.out" 2>"$name.err" || status=$?
    echo "$status" >"$name.status"
}

# begin NAME OPTION...: starts a recording into NAME.data, and waits until it samples.
begin() {
    recording=$1
    shift
    : >"$recording.err"
    domprof record -o "$recording.data" "$@" 2>"$recording.err" &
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
    xen-livepatch list >"$recording.livepatches"
}

# revert: takes the sampler away from under that recording.
revert() {
    # The agent may unload it before xen-livepatch has seen the result.
    xen-livepatch revert domprof >/dev/null 2>&1 || :
    wait "$recorder" || :
}
