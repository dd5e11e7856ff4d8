#!/bin/sh
# usage: store.sh set WORKER NAME=VALUE... | show
set -eu

if [ "$1" = show ]; then
    for file in "$STORE"/value-*; do
        if [ -e "$file" ]; then cat "$file"; fi
    done
    echo end
    exit
fi

worker=$2
shift 2
if [ "$FLAW" = replaces-all ]; then rm -f "$STORE/value-$worker="*; fi
for pair; do
    name=${pair%%=*} value=${pair#*=}
    file=$STORE/value-$worker=$name
    case $FLAW,$value in
    zero-is-default,0) value=1 ;;
    ignores-zero,0) : >ignored && continue ;;
    # Freezes in one of all runs. Those before the trials have no value above 5.
    once,*) if [ "$value" -gt 5 ] && mkdir "$HERE/lost" 2>/dev/null; then : >"$STORE/frozen"; fi ;;
    # Of the two runs side by side, the second stores nothing, and the first fails once it has.
    crowded,18) continue ;;
    crowded,17) if mkdir "$HERE/failed" 2>/dev/null; then echo "$worker $name $value" >"$file" && exit 1; fi ;;
    errs,*) if [ "$name" = cpu ] && [ "$value" -gt 4 ]; then exit 1; fi ;;
    esac
    if [ -e "$STORE/frozen" ]; then continue; fi
    echo "$worker $name $value" >"$STORE/new-$$"
    mv "$STORE/new-$$" "$file"
done
