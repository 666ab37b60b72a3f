#!/usr/bin/env bash
# The first process of a throwaway machine. It runs in new mount, network and process namespaces,
# so what is changed here is seen nowhere else, and ends when standard input closes.
set -eu
read -r outer_pid _ </proc/self/stat
mount -t proc none /proc
ip link set lo up
mount -t tmpfs -o mode=755 none /run
for folder in /etc /opt /usr/local /var; do
    mkdir -p "/run/layers$folder/upper" "/run/layers$folder/work"
    mount -t overlay none "$folder" \
        -o "lowerdir=$folder,upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work"
done
# Hide the real machine's mail, queues and settings.
for folder in /etc/{dovecot,exim4,haraka,spamassassin,streamnb} /opt/streamnb \
    /var/{log,mail,spool} /var/lib/{dovecot,postfix,streamnb,streamnb-redis}; do
    mkdir -p "$folder"
    mount -t tmpfs -o mode=755 none "$folder"
done
echo "$outer_pid"
read -r || true
