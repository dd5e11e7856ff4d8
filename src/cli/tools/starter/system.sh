#!/bin/sh
# A tiny system to try resverify on. A worker reports to a store, and a scheduler follows the
# store's journal. All its state is in the folder $STATE.
set -eu

case $1 in
report) # WORKER NAME VALUE
    if [ "${4#-}" != "$4" ]; then
        echo "refused: $3 cannot be negative"
        exit 1
    fi
    printf '%s %s %s\n' "$2" "$3" "$4" | tee "$STATE/value=$2=$3" >>"$STATE/journal"
    ;;
show)
    for file in "$STATE"/value=*; do
        if [ -e "$file" ]; then cat "$file"; fi
    done
    ;;
scheduler)
    touch "$STATE/journal"
    echo "scheduler is up"
    tail -n +1 -f "$STATE/journal" | while read -r worker name value; do
        if [ "$BUG" = true ]; then value=${value%.*}; fi
        printf 'worker %s has %s=%s\n' "$worker" "$name" "$value"
    done
    ;;
*)
    echo "usage: $0 report WORKER NAME VALUE | show | scheduler" >&2
    exit 2
    ;;
esac
