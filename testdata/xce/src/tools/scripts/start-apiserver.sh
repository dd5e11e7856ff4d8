#!/usr/bin/env bash
# Starts the apiserver in the background.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
enter_tree

"${apiserver:?}" -d "$top/apiserver" --peers "${peers:?}" &
