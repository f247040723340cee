# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The service with `serve` as the host: reloads, upgrades, the watcher, usage and metrics.

watcher_pid() { inside pgrep -P "$(main_pid hetsched)" -f 'hetsched-ctl watch'; }
has_new_watcher() { watcher_pid | grep -vx "$1"; }
is_stopped() { grep '^State:.T' <(inside cat "/proc/$1/status"); }

upgrade_under_jobs() {
	local host
	start_library_job && start_job alice endless && eventually status_is '[.units[].tasks[]] | length == 2' || return
	host=$(main_pid hetsched)
	install_tools && fails same "$host" main_pid hetsched &&
		eventually status_is '[.units[].tasks[]] | length == 2' && advances alice
}

watcher_is_restarted() {
	local host watcher
	host=$(main_pid hetsched) && watcher=$(watcher_pid) && inside kill -KILL "$watcher" &&
		eventually has_new_watcher "$watcher" && same "$host" main_pid hetsched
}

# The policy is not in the file, so the next host has no reason to stop the process again.
continues_after_a_crash() {
	local outsider
	outsider=$(main_pid outsider)
	inside hetsched-ctl unit set gpu0 --outsiders throttle && inside hetsched-ctl limit --user bob --time 0.1% &&
		eventually is_stopped "$outsider" && inside systemctl kill --signal KILL "$@" hetsched &&
		eventually fails is_stopped "$outsider" && eventually inside systemctl is-active hetsched
}

need "hetsched is installed and enabled" be_enabled
check "with no module, the service is the host" status_is '.host == "serve"'
append 'weight --user 1234 321'
check "a reload applies the file" inside systemctl reload hetsched
check "and the weight is set" status_is '.weights | any(.weight == 321)'
check "jobs outlive an upgrade, and join the new host" upgrade_under_jobs
inside systemctl stop job
end_jobs

check "the watcher has ordinary priority" says '^ *0$' inside ps -o nice= -p "$(watcher_pid)"
check "and is restarted, with no harm to the host" watcher_is_restarted
check "a second one is refused" says 'a watcher already' fails inside timeout 60 hetsched-ctl watch
check "it keeps the CDI file" eventually inside grep -r hetsched.org/gate /run/cdi
check "usage survives a restart" keeps_usage inside systemctl restart hetsched
check "and an upgrade" keeps_usage install_tools
check "a user sees her own records" says '"user": *"alice"' as_alice hetsched-ctl usage --by user --json
check "the watcher sees an outsider" sees_an_outsider
check "a throttled one is continued when the host crashes" continues_after_a_crash --kill-whom main
inside systemctl stop outsider

check "the metrics' timer is off until it is asked for" fails inside systemctl is-active hetsched-metrics.timer
inside mkdir -p /var/lib/prometheus/node-exporter
check "it starts" inside systemctl enable --now hetsched-metrics.timer
for time in once again; do
	inside rm -f /var/lib/prometheus/node-exporter/hetsched.prom
	check "and writes node_exporter's file $time" \
		eventually inside grep '^hetsched_unit_slots{unit="gpu0"}' /var/lib/prometheus/node-exporter/hetsched.prom
done
inside systemctl stop hetsched-metrics.timer
