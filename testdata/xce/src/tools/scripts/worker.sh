#!/usr/bin/env bash
# The real worker, which XCE_WORKER_BIN replaces. Its log gives it away.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
enter_tree

echo 'a real worker started' >>logs/worker.log
exec sleep 600
