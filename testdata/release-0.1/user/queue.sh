#!/bin/sh
# The system that target.toml describes.
set -eu
node=$STATE/nodes/${2:-}
mkdir -p "$STATE/nodes"
touch "$STATE/journal"

case $1 in
join) mkdir "$node" ;;
leave)
    rm -r "$node"
    echo "unset $2" >>"$STATE/journal"
    ;;
set)
    if [ "$3" = secret ]; then
        echo "refused: that name is reserved"
        exit 1
    elif [ "$4" = none ]; then
        rm "$node/$3"
        echo "unset $2 $3" >>"$STATE/journal"
    else
        echo "$2 $3 $4" >"$node/$3"
        echo "set $2 $3 $4" >>"$STATE/journal"
    fi
    ;;
show) find "$STATE/nodes" -type f -exec cat {} + ;;
fits)
    held=$(cut -d ' ' -f 3 "$node/$3" 2>/dev/null || echo 0)
    [ "$4" -le "$held" ] || echo "too much"
    ;;
plan)
    echo "planning $(sed -n 's/^job=//p' planner.conf) on $(sed -n 's/^link=//p' planner.conf)"
    tail -n +1 -f "$STATE/journal" | grep --line-buffered -v " $2 "
    ;;
esac
