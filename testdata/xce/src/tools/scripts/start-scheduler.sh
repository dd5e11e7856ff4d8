#!/usr/bin/env bash
# Starts the scheduler in the background.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
enter_tree

"${scheduler:?}" --logfile "$top/logs/scheduler.log" --peers "${peers:?}" &
