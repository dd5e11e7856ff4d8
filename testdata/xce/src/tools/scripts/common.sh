# shellcheck shell=bash
# What deploy-ha.sh and the scripts that it puts in TOP/scripts share.

# listed ITEM LIST: whether the comma-separated LIST holds ITEM.
listed() {
    [[ ",$2," == *",$1,"* ]]
}

# misbehave STEP: fails or hangs, if a switch names STEP.
misbehave() {
    if listed "$1" "${XCE_STANDIN_FAIL:-}"; then
        echo "$1: failing on purpose" >&2
        exit 1
    fi
    if listed "$1" "${XCE_STANDIN_HANG:-}"; then
        sleep 600
    fi
}

# Sets top, peers, controller, scheduler and apiserver, and moves to TOP.
enter_tree() {
    # shellcheck source=/dev/null
    source "$(dirname "${BASH_SOURCE[0]}")/settings"
    cd "${top:?}" || exit
    # Relative paths keep a daemon from being known by its command line.
    if [[ ${XCE_STANDIN_CMDLINE:-} == relative ]]; then
        top=.
    fi
}
