#!/usr/bin/env bash
# Does the default run on Slurm by hand, as fast as a script can: the daemons start together,
# and all queries run side by side. It must be in a network namespace of its own, and in a
# folder that holds the slurm.conf of a real run.
set -euo pipefail
export SLURM_CONF=$PWD/slurm.conf SLURMRESTD_SECURITY=disable_user_check PATH=$PATH:/usr/sbin
ip -batch - <<<$'link set lo up\naddress add 127.0.0.2/8 dev lo'

slurmctld -D 2>controller.log &
daemons=($!)
slurmrestd -a rest_auth/local -s openapi/v0.0.38 unix:rest.sock 2>api.log &
daemons+=($!)
trap 'kill -KILL "${daemons[@]}"' EXIT
until grep -q ':1AA1 00000000:0000 0A ' /proc/net/tcp && [[ -S rest.sock ]]; do
    sleep 0.001
done

scontrol create NodeName=w NodeAddr=127.0.0.3 State=CLOUD CPUs=48 RealMemory=16001 TmpDisk=5003 \
    Gres=gpu:a100:5,widget:2048 Features=a,b Weight=7

shows() {
    [[ $("${@:2}") == *"$1"* ]]
}

fits() {
    sbatch --test-only --wrap=true --nodelist=w "$1" 2>/dev/null
}

holds() {
    fits "$1$2" && ! fits "$1$(($2 + 1))"
}

queries=()
shows CPUTot=48 scontrol --oneliner show node &
queries+=($!)
shows 16001 curl --silent --unix-socket rest.sock http://localhost/slurm/v0.0.38/nodes &
queries+=($!)
for probe in --cpus-per-task=/48 --mem=/16001 --tmp=/5003 --gres=gpu:a100:/5 --gres=widget:/2048; do
    holds "${probe%/*}" "${probe#*/}" &
    queries+=($!)
done
for query in "${queries[@]}"; do
    wait "$query"
done
