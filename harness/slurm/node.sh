#!/bin/sh
# Brings a node to the values given, and sends Slurm no more than that takes.
#
# usage: node.sh SCONTROL FOLDER NODE set 'NAME ...' [NAME=VALUE ...]
#        node.sh SCONTROL FOLDER NODE delete
#
# `set` takes the names that are being injected or removed, and then all that the node should hold.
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
    scontrol create "$node" NodeAddr=127.0.0.3 State=CLOUD $fixed \
        ${gres:+"Gres=$gres"} ${features:+"Features=$features"} ${weight:+"Weight=$weight"}
}

is_fixed() {
    case $1 in
    CPUs | Boards | Sockets | CoresPerSocket | ThreadsPerCore | CoreSpecCount) ;;
    RealMemory | MemSpecLimit | TmpDisk) ;;
    *) return 1 ;;
    esac
}

if [ "$verb" = delete ]; then
    [ ! -e "$record" ] || delete
    exit
fi
names=$5
shift 5

fixed='' gres='' features='' weight=''
for pair; do
    name=${pair%%=*} value=${pair#*=}
    case $name in
    Features) features=$value ;;
    Weight) weight=$value ;;
    *) if is_fixed "$name"; then fixed="$fixed $pair"; else gres=${gres:+$gres,}$name:$value; fi ;;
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
    # Slurm parses this and then ignores it, so a value that it refuses does not cost the old node.
    create
    delete
fi
create
echo "$fixed" >"$record"
