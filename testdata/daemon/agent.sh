#!/bin/sh
# A worker that is a daemon: agent.sh STORE WORKER. It reads WORKER.conf when it starts, and at
# SIGHUP. The store holds its values under its id for as long as it runs.
set -eu
store=$1 worker=$2
id=id-of-$worker

publish() {
    while read -r name value; do
        case $value in -*) echo "bad $name: it is negative" && exit 2 ;; esac
    done <"$worker.conf"
    while read -r name value; do
        printf 'has %s %s\n' "$name" "$value"
        if [ "$CUT" = true ]; then value=${value%.*}; fi
        printf '%s %s\n' "$name" "$value" >&3
    done <"$worker.conf" 3>"$store/$id.new"
    mv "$store/$id.new" "$store/$id"
    printf '%s:%s\n' "$worker" "$(tr '\n' ';' <"$store/$id")" >>"$store/journal"
}

withdraw() {
    rm "$store/$id"
    echo "$worker:" >>"$store/journal"
    exit 0
}

trap withdraw TERM
trap 'publish; echo reloaded' HUP
publish
echo "$id $$" >"$store/$worker.id"
echo "agent is up"
while :; do
    tail -f /dev/null &
    wait $! || :
done
