#!/bin/sh
# query.sh CLIENT: answers any number of queries from one `nix develop`.
#
# The lines up to each `quit` go to a new client, which runs to its exit. Only that shows that a
# reply is complete, since a value that the controller lacks may print nothing. The reply follows,
# with a paragraph for each resource, and then the client's status.
set -fu

newline='
'
IFS=$newline
commands=
while read -r command; do
    commands=$commands$command$newline
    [ "$command" = quit ] || continue

    output=$(printf %s "$commands" | env ASAN_OPTIONS=detect_leaks=0 "$1" 2>&1)
    status=$?
    commands=
    reply=
    # Splitting drops the client's own empty lines.
    for line in $output; do
        case $line in
        *'resource '*@*:*) reply=$reply$newline ;;
        esac
        reply=$reply$line$newline
    done
    printf '%s\nthe client exited with status %s\n' "$reply" "$status"
done
