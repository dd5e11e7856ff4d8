#!/bin/sh
# Brings a node to the values given, and sends Slurm no more than that takes.
#
# usage: node.sh SCONTROL FOLDER NODE set old|new 'NAME ...' [NAME=VALUE ...]
#        node.sh SCONTROL FOLDER NODE delete
#
# `set` takes the names that are being injected or removed, and then all that the node should hold.
# `new` is for Slurm 23.11 and later.
# FOLDER has a file for each node that exists, with the fields that cannot be updated.
# The target allows no space or pattern in a name or value, so lists are split at spaces.
# shellcheck disable=SC2086
set -euf
program=$1 record=$2/node.$3 node=NodeName=$3 verb=$4

scontrol() {
    echo "scontrol $*" >>logs/scontrol.log
    command "$program" "$@"
}

delete() {
    scontrol delete "$node"
    rm -- "$record"
}

# A node in the state CLOUD can be scheduled with no slurmd behind it.
create() {
    scontrol create "$node" NodeAddr=127.0.0.3 "State=${1:-CLOUD}" $fixed \
        ${first_gres:+"Gres=$first_gres"} ${features:+"Features=$features"} ${weight:+"Weight=$weight"}
}

# Fails if Slurm would refuse the values, so that they do not cost the old node.
try() {
    if [ "$age" = old ]; then
        # It parses the line, and then ignores it because the node exists.
        create
    else
        # It parses the line, and then refuses the state.
        said=$(create DOWN 2>&1) || case $said in *'Failed to parse'*) echo "$said" >&2 && return 1 ;; esac
    fi
}

# At creation, Slurm wants a device file for these. An update does without.
needs_file() {
    case $age:${1%%:*} in
    *:shard | *:mps | new:gpu) ;;
    *) return 1 ;;
    esac
}

is_fixed() {
    case $1 in
    CPUs | Boards | Sockets | SocketsPerBoard | CoresPerSocket | ThreadsPerCore | CoreSpecCount) ;;
    RealMemory | MemSpecLimit | TmpDisk) ;;
    *) return 1 ;;
    esac
}

if [ "$verb" = delete ]; then
    [ ! -e "$record" ] || delete
    exit
fi
age=$5 names=$6
shift 6

fixed='' gres='' first_gres='' features='' weight=''
for pair; do
    name=${pair%%=*} value=${pair#*=}
    case $name in
    Features) features=$value ;;
    Weight) weight=$value ;;
    *)
        if is_fixed "$name"; then
            fixed="$fixed $pair"
        else
            gres=${gres:+$gres,}$name:$value
            needs_file "$name" || first_gres=${first_gres:+$first_gres,}$name:$value
        fi
        ;;
    esac
done

new_gres='' new_features='' new_weight=''
for name in $names; do
    case $name in
    Features) new_features="AvailableFeatures=$features ActiveFeatures=$features" ;;
    Weight) new_weight=Weight=${weight:-1} ;;
    # Slurm takes only the whole list.
    *) is_fixed "$name" || new_gres=Gres=$gres ;;
    esac
done

if [ -e "$record" ]; then
    IFS= read -r was <"$record"
    if [ "$was" = "$fixed" ] && [ -n "$new_gres$new_features$new_weight" ]; then
        scontrol update "$node" $new_gres $new_features $new_weight
        exit
    fi
    try
    delete
fi
create
echo "$fixed" >"$record"
[ "$first_gres" = "$gres" ] || scontrol update "$node" "Gres=$gres"
