#!/usr/bin/env bash
# Starts every daemon in the background, with our stdout, and waits for none.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
enter_tree

IFS=, read -ra each_peer <<<"${peers:?}"
for index in "${!each_peer[@]}"; do
    place=(--workdir "$top/controller")
    if [[ ${XCE_STANDIN_CMDLINE:-} == short ]]; then
        place=(-l "$top/logs")
    fi
    "${controller:?}" "${place[@]}" --peers "$peers" --index "$index" &
done

# A launcher that gives up halfway leaves daemons behind.
misbehave start-all.sh

"$BASH" scripts/start-scheduler.sh
"$BASH" scripts/start-apiserver.sh
"${XCE_WORKER_BIN:-scripts/worker.sh}" &
echo "started ${#each_peer[@]} controller(s), a scheduler and an apiserver"
