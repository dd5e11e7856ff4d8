#!/usr/bin/env bash
# A stand-in for XCE's tree generator: deploy-ha.sh CONTROLLER TOP PEERS
set -euo pipefail

if [[ $# -ne 3 ]]; then
    echo 'usage: deploy-ha.sh CONTROLLER TOP PEERS' >&2
    exit 2
fi
tools=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source-path=SCRIPTDIR source=scripts/common.sh
source "$tools/scripts/common.sh"
misbehave deploy-ha.sh

absolute() {
    realpath --canonicalize-missing --no-symlinks -- "$1"
}

top=$(absolute "$2")
build=${XCE_RESVERIFY_BUILD_DIR:-$tools/../xce.build}
mkdir -p "$top"/{scripts,logs,controller,apiserver}

printf '%s=%q\n' \
    top "$top" \
    peers "$3" \
    controller "$(absolute "$1")" \
    scheduler "$(absolute "${XCE_RESVERIFY_SCHED_BIN:-$build/scheduler/xce_scheduler}")" \
    apiserver "$(absolute "${XCE_RESVERIFY_APISERVER_BIN:-/tmp/apiserver}")" \
    >"$top/scripts/settings"

for script in "$tools"/scripts/*.sh; do
    name=${script##*/}
    mode=755
    if listed "$name" "${XCE_STANDIN_NOT_EXECUTABLE:-}"; then
        mode=644
    fi
    install -m "$mode" "$script" "$top/scripts/$name"
done
echo "generated the tree in $top"
