#!/bin/sh
# Creates the pod on standard input, prints what the scheduler makes of it, and deletes it.
#
# usage: probe.sh NODE RESOURCE PATIENCE KUBECTL [FLAG ...]
set -u
node=$1 resource=$2 patience=$3
shift 3

# One name for all probes of a resource, so that a pod that was left cannot take the next one's room.
sum=$(printf %s "$resource" | cksum) || exit
name=$node-${sum%% *}
manifest=$(sed "s/@NAME@/$name/") || exit

create() {
    printf %s "$manifest" | "$@" create --validate=false --filename=- 2>&1
}

delete() {
    # No kubelet is there to confirm a graceful end.
    said=$("$@" delete pod "$name" --ignore-not-found --force --grace-period=0 2>&1) || fail "$said"
}

fail() {
    printf '%s\n' "$1" >&2
    exit 1
}

if ! said=$(create "$@"); then
    case $said in
    *AlreadyExists*) delete "$@" && { said=$(create "$@") || fail "$said"; } ;;
    *) fail "$said" ;;
    esac
fi

scheduled='.status.conditions[?(@.type=="PodScheduled")]'
answer=$("$@" wait pod "$name" --timeout="$patience" --for="jsonpath={$scheduled.status}" \
    --output="jsonpath=node={.spec.nodeName} reason={$scheduled.reason} {$scheduled.message}" 2>&1)
status=$?
# Only a pod that is gone again gives an answer.
delete "$@"

case $status:$answer in
0:*) printf '%s\n' "$answer" ;;
*'timed out waiting'*)
    echo "the scheduler did not look at the pod $name within $patience" >&2
    # An end by a signal counts as no answer at all, after which not every other probe is waited for.
    kill -s ALRM $$
    ;;
*) fail "$answer" ;;
esac
