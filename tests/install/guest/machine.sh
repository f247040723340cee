# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The machine before hetsched comes: systemd, two users, ways to log in, and a card with its driver.
: "${build:?}" "${kdir:?}"
root=/run/machine/root libraries=/usr/lib/$(uname -m)-linux-gnu

make_root() {
	local modules archive
	mkdir /run/machine
	mount -t tmpfs tmpfs /run/machine
	mkdir -p /run/machine/{root,upper,work,unpacked/usr/{bin,lib,sbin}}
	ln -s usr/{bin,lib,sbin} /run/machine/unpacked
	for archive in "$build"/deb/needs/*.tar; do
		tar -xf "$archive" -C /run/machine/unpacked --keep-directory-symlink
	done
	mv /run/machine/unpacked/var/lib/dpkg /run/machine
	mount -t overlay overlay "$root" \
		-o lowerdir=/run/machine/unpacked:/,upperdir=/run/machine/upper,workdir=/run/machine/work
	mount --bind /run/machine/dpkg "$root/var/lib/dpkg"
	mount --rbind /dev "$root/dev"
	mount --rbind /sys "$root/sys"
	mount --bind /run/pocl "$root/mnt"
	mount --bind /tmp "$root/tmp"
	modules=$root/lib/modules/$(uname -r)
	mkdir -p "$modules"
	ln -s "$kdir" "$modules/build"
	touch "$modules"/modules.{order,builtin,builtin.modinfo}
	rm -f "$root/usr/sbin/policy-rc.d"
	: >"$root/etc/crontab"
	# The guest has no disk to check and nothing else to start.
	rm -rf "$root"/{etc,lib}/systemd/system/{sysinit,timers}.target.wants
	printf '[Unit]\nDefaultDependencies=no\n' >"$root/etc/systemd/system/sysinit.target"
}

start_systemd() {
	# shellcheck disable=SC2016 # the inner shell expands it
	unshare --pid --mount --fork --kill-child sh -c 'cd "$1" && mount -t proc proc proc &&
		mount --move . / && container=other exec chroot . /lib/systemd/systemd --unit=sysinit.target' \
		- "$root" >/run/systemd.log 2>&1 &
	eventually pgrep -P $!
	init=$(pgrep -P $!)
	eventually inside systemctl start systemd-journald
}

inside() {
	nsenter --target "$init" --pid --mount --root --wd env DEBIAN_FRONTEND=noninteractive \
		PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root POCL_CACHE_DIR=/mnt "$@"
}

# sshd listens on the guest's loopback interface, its only one. The accounts have no password, but
# unlike a "!", a "*" does not lock them out.
set_up_logins() {
	local user id=61000
	ssh-keygen -q -t ed25519 -N '' -f "$root/etc/ssh/guest_key" &&
		ssh-keygen -q -t ed25519 -N '' -f "$root/etc/ssh/login_key" || return
	cat "$root/usr/share/openssh/sshd_config" - <<<'HostKey /etc/ssh/guest_key' >"$root/etc/ssh/sshd_config"
	echo "127.0.0.1 $(cat "$root/etc/ssh/guest_key.pub")" >"$root/etc/ssh/guest_hosts"
	echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
	for user in sshd alice bob; do
		sed -i "/^$user:/d" "$root"/etc/{passwd,group,shadow}
		echo "$user:x:$((++id)):$id::/home/$user:/bin/sh" >>"$root/etc/passwd"
		echo "$user:x:$id:" >>"$root/etc/group"
		echo "$user:*:::::::" >>"$root/etc/shadow"
		install -D "$root/etc/ssh/login_key.pub" "$root/home/$user/.ssh/authorized_keys" &&
			chown -R "$id:$id" "$root/home/$user" || return
	done
	inside systemctl start systemd-udevd dbus systemd-logind ssh cron &&
		inside loginctl enable-linger alice bob && same alice login alice id -un
}

# login USER COMMAND...
login() {
	inside ssh -n -F none -i /etc/ssh/login_key -o BatchMode=yes \
		-o UserKnownHostsFile=/etc/ssh/guest_hosts "$1@127.0.0.1" "${@:2}"
}

# put_driver FOLDER VERSION: as NVIDIA's packages lay it out. It does not run ldconfig.
put_driver() {
	local name
	for name in libcuda libnvidia-ml; do
		rm -f "$root"{"$libraries",/opt/nvidia}/"$name".so*
		install -D "$build/tests/cuda-double/$name.so.1" "$root$1/$name.so.$2" &&
			ln -s "$name.so.$2" "$root$1/$name.so.1" && ln -s "$name.so.1" "$root$1/$name.so" || return
	done
}

# Only the doubles read the variables in /opt/jobs/card. Nothing else is added to any environment.
set_up_card() {
	install -Dt "$root/opt/jobs" tests/install/guest/job "$build"/tests/{cuda-tenant,opener} &&
		install -m 666 /dev/null /dev/shm/card && "$build/tests/make-card" /dev/shm/card || return
	printf '%s_DOUBLE_CARD=/dev/shm/card\n' CUDA NVML >"$root/opt/jobs/card"
	mkdir "$root/etc/systemd/system/hetsched.service.d"
	printf '[Service]\nEnvironmentFile=/opt/jobs/card\n' >"$root/etc/systemd/system/hetsched.service.d/card.conf"
	echo /opt/nvidia >"$root/etc/ld.so.conf.d/nvidia.conf"
	echo 'SITE="an administrator wrote this"' >>"$root/etc/environment"
	put_driver "$libraries" 580.1 && inside ldconfig
}

# Lists what differs from this machine's own files, wherever the packages or `enable` may write.
# Accounts, DKMS's indexes, the usage records and the folder of a moved driver are left out.
changed_files() {
	local type mode path link files=()
	while read -r type mode path link; do
		if [ "$type" = f ] &&
			{ cmp -s "$root/$path" "/$path" || cmp -s "$root/$path" "/run/machine/unpacked/$path"; }; then
			continue
		fi
		[[ $type == d && -d /$path ]] || echo "$path $type $mode $link"
		[ "$type" != f ] || files+=("$path")
	done < <(cd /run/machine/upper && find etc usr opt var/lib/hetsched* -regextype egrep \
		-regex 'etc/(passwd|g?shadow|group|sub[ug]id)-?|usr/lib/modules' -prune -o \
		-regex 'opt/nvidia|var/lib/hetsched(/usage.*)?' -o \
		-printf '%y %m %p %l\n' 2>/dev/null | sort -k 3)
	env -C "$root" cksum "${files[@]}"
	inside find /run/cdi -mindepth 1 2>/dev/null || true
}
