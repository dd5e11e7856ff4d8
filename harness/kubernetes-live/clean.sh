#!/bin/sh
# Deletes all that carries a run's label, and fails unless it is gone.
#
# usage: clean.sh LABEL NAMESPACE KUBECTL [FLAG ...]
set -u
label=$1 namespace=$2
shift 2

# The run never got as far as the cluster, which perhaps cannot even be reached.
[ ! -e untouched ] || exit 0

# usage: remove KIND NAMESPACE KUBECTL [FLAG ...]
remove() {
    kind=$1 where=$2
    shift 2
    set -- "$@" --namespace="$where" --request-timeout=30s
    # No kubelet is there to confirm a pod's graceful end.
    force=
    [ "$kind" != pods ] || force='--force --grace-period=0'
    # shellcheck disable=SC2086 # no flag, or two
    "$@" delete "$kind" --selector="$label" --ignore-not-found $force || return
    # kubectl also succeeds when it has deleted nothing, as after a question that no one answered.
    left=$("$@" get "$kind" --selector="$label" --output=name) || return
    [ -z "$left" ] || {
        printf '%s\n' "$left" | sed 's/^/still in the cluster: /' >&2
        return 1
    }
}

# A short outage must not leave anything behind.
insist() {
    remove "$@" || { sleep 1 && remove "$@"; } || { sleep 5 && remove "$@"; } || status=1
}

status=0
insist pods "$namespace" "$@"
insist nodes "$namespace" "$@"
insist leases.coordination.k8s.io kube-node-lease "$@"
exit "$status"
