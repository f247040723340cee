# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# DKMS, udev, and the service with the module as the host.
: "${build:?}"

watcher_is_main() { says 'hetsched-ctl watch$' inside ps -o args= -p "$(main_pid hetsched)"; }

# The demonstration looks for the programs beside itself, and wants a module with no units.
demonstrate() {
	inside systemctl stop hetsched && eventually inside modprobe -r hetsched && inside modprobe hetsched &&
		inside mkdir /usr/demo && inside cp "$build/demo/hetsched-demo" /usr/demo &&
		says 'All verified' inside /usr/demo/hetsched-demo --module && inside rm -r /usr/demo
}

need "hetsched is installed and enabled" be_enabled
start_library_job
inside sh -c 'echo weight --cgroup /job 7 >/run/hetsched/job.conf'
append 'weight --user 1235 322'
append 'weight --user newcomer 432'

need "DKMS installs" install_packages --force-depends "$build"/deb/needs/dkms_*.deb
need "and builds the module" install_packages "$build"/deb/hetsched-dkms_*.deb
check "and says so" says installed inside dkms status hetsched
need "it loads" inside modprobe hetsched
check "udev has the service configure it" eventually status_is '.host == "kernel" and (.weights | any(.weight == 322))'
check "the job has moved over to it" eventually status_is '[.units[].tasks[].state] == ["running"]'
inside systemctl stop job
check "the service is active" eventually inside systemctl is-active hetsched
check "a job's weight is restored" status_is '.weights | any(.path == "/job")'
check "a line about a missing user is pending" status_is '.warnings | any(test("pending.*newcomer"))'
inside useradd newcomer
check "and is applied once the user exists" eventually status_is '.weights | any(.weight == 432)'
check "anyone may open it" same 666 stat -c %a /dev/hetsched

check "the watcher is the service's main process" watcher_is_main
check "the module schedules CUDA and OpenCL" both_are_scheduled login alice
check "usage survives a restart" keeps_usage inside systemctl restart hetsched
check "and an upgrade" keeps_usage install_tools
check "the watcher sees an outsider" sees_an_outsider
inside systemctl stop outsider

watcher=$(main_pid hetsched)
check "the module unloads under the running service" eventually inside modprobe -r hetsched
check "CUDA works without it" cuda_works
check "the watcher waits" same "$watcher" main_pid hetsched
need "it loads again" inside modprobe hetsched
check "and is configured again" eventually status_is 'gpu'
eventually inside systemctl is-active hetsched
check "and usage goes on being recorded" keeps_usage inside systemctl restart hetsched

append 'weight --user 1236 0'
check "a mistake fails the reload" fails inside systemctl reload hetsched
check "and the journal names its line" eventually says 'hetsched.conf:[0-9]+: ' inside journalctl -u hetsched
inside sed -i '/ 1236 /d' "${config:?}"
check "the demonstration runs on it, with the installed programs" demonstrate

check "it unloads" eventually inside modprobe -r hetsched
check "its package purges" inside dpkg --purge hetsched-dkms
check "and leaves no module" same '' inside find /lib/modules /var/lib/dkms -name '*hetsched*'
inside dpkg --purge dkms >/dev/null
inside systemctl start hetsched
