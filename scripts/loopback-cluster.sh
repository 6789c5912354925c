#!/usr/bin/env bash
# Runs a command beside a real one-node Slurm or two-node Ray, as root:
#
#     scripts/loopback-cluster.sh slurm|ray COMMAND...
#
# All of it lives in namespaces of its own, whose only network is loopback: a Ray head contacts outside
# addresses even with usage statistics off. When the command ends, so does every process of the cluster.
# Ray's second node has its own cache, and sees an empty folder at $UNSHARED if that is set. Its processes are
# the descendants of $SECOND_NODE.
set -euo pipefail

if [ "${1:-}" != --inside ]; then
    exec unshare --net --mount --uts --pid --fork --kill-child --mount-proc "$0" --inside "$@"
fi
kind=$2
shift 2
ip link set lo up
ip address add 127.0.0.2/8 dev lo # without a second address, name look-ups fail
hostname localhost
mount -t tmpfs state /run
state=/run/cluster
mkdir "$state"

start_slurm() {
    mkdir "$state/spool" /run/munge
    head -c 128 /dev/urandom >"$state/munge.key"
    chmod 600 "$state/munge.key"
    munged --force --key-file "$state/munge.key" --log-file "$state/munge.log" --seed-file "$state/munge.seed"
    export SLURM_CONF=$state/slurm.conf
    cat >"$SLURM_CONF" <<CONF
ClusterName=loopback
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
AuthInfo=cred_expire=6
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldLogFile=$state/slurmctld.log
SlurmdLogFile=$state/slurmd.log
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=spare Nodes=localhost Default=YES PriorityTier=1
PartitionName=urgent Nodes=localhost PriorityTier=2
CONF
    slurmctld
    slurmd
    for _ in $(seq 100); do
        [ "$(sinfo -h -p spare -o %T)" = idle ] && return
        sleep 0.2
    done
    tail "$state"/slurm*.log
    return 1
}

start_ray() {
    export HOME=$state RAY_TMPDIR=$state RAY_ADDRESS=127.0.0.1:6379
    export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
    export RAY_health_check_initial_delay_ms=0 RAY_health_check_period_ms=1000
    echo '{}' >"$HOME/ray_bootstrap_config.yaml"
    ray get-auth-token --generate >/dev/null 2>&1 # into the private HOME, which both nodes share
    local node=(--num-cpus=1 --object-store-memory=300000000 --disable-usage-stats --node-ip-address=127.0.0.1)
    ray start --head --include-dashboard=false "${node[@]}" >/dev/null
    # shellcheck disable=SC2016
    SYNTHGEN_CACHE=$state/second-cache unshare --mount sh -c \
        '[ -z "${UNSHARED:-}" ] || mount -t tmpfs private "$UNSHARED"; cd /; exec "$@"' sh \
        ray start --block --address=$RAY_ADDRESS "${node[@]}" >"$state/second.log" 2>&1 &
    export SECOND_NODE=$!
    for _ in $(seq 200); do
        grep -q 'runtime started' "$state/second.log" && return
        sleep 0.2
    done
    cat "$state/second.log"
    return 1
}

PYTHONUNBUFFERED=1 "start_$kind"
"$@"
