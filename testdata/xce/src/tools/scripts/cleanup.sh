#!/usr/bin/env bash
# Wipes the logs, which is why a verifier must never run it.
set -euo pipefail
# shellcheck source-path=SCRIPTDIR source=common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
enter_tree

rm -f -- logs/*
