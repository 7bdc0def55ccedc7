#!/bin/busybox sh
# shellcheck shell=dash
# The guest's first process. It starts the node, and then gives the tests a shell on the second serial port.
export PATH=/usr/sbin:/usr/bin:/busybox HOME=/root
export GOGC=400 GOMAXPROCS=1 # collecting garbage and spinning threads are slow under emulation
/bin/busybox mkdir -p /busybox /proc /sys /run /tmp /var/log
/bin/busybox --install -s /busybox
. /etc/guest.env

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs run /run
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount --make-rshared /
for module in /modules/*.ko; do insmod "$module"; done

hostname "$NODE_NAME"
ip link set lo up
ip address add "$ADDRESS" dev eth0
ip link set eth0 up
ip route add default via "$GATEWAY"
# The emulator takes every address to be on its own link, so the node answers for its pods.
echo 1 > /proc/sys/net/ipv4/ip_forward
echo 1 > /proc/sys/net/ipv4/conf/eth0/proxy_arp

containerd > /var/log/containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.2; done
kubelet --config /etc/kubelet.json --kubeconfig /etc/kubeconfig.json --cloud-provider external --housekeeping-interval 1m \
    --node-labels "$NODE_LABELS" > /var/log/kubelet.log 2>&1 &

exec 0<> /dev/ttyS1 1>&0 2>&0
stty raw -echo
while read -r command; do
    sh -c "$command" < /dev/null
    printf '\nthe command ended with %s\n' $?
done
