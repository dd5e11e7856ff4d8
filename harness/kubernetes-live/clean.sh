#!/bin/sh
# Deletes all that carries a run's label.
#
# usage: clean.sh LABEL NAMESPACE KUBECTL [FLAG ...]
set -u
label=$1 namespace=$2
shift 2

# The run never got as far as the cluster, which perhaps cannot even be reached.
[ ! -e untouched ] || exit 0

# A short outage must not leave anything behind.
insist() {
    "$@" || { sleep 1 && "$@"; } || { sleep 5 && "$@"; } || status=1
}

status=0
set -- "$@" delete --selector="$label" --ignore-not-found --request-timeout=30s
insist "$@" pods --namespace="$namespace" --force --grace-period=0
insist "$@" nodes
insist "$@" leases.coordination.k8s.io --namespace=kube-node-lease
exit "$status"
