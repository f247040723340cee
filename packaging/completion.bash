# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Completion for hetsched-ctl and the other programs. Commands and options come from --help.

# _hetsched_offer WORDS: those that begin as $current does. They are never expanded.
_hetsched_offer() {
	local word words
	read -rd '' -a words <<<"$1"
	for word in "${words[@]}"; do
		[[ $word != "$current"* ]] || COMPREPLY+=("$word")
	done
}

_hetsched_units() {
	"${1%hetsched-*}hetsched-ctl" unit list 2>/dev/null | sed -n 's/^\([^ ]*\) (.*/\1/p'
}

_hetsched_pids() {
	"$1" metrics 2>/dev/null | sed -n 's/^hetsched_task_parked{.*,pid="\([1-9][0-9]*\)".*/\1/p'
}

# _hetsched_value PROGRAM OPTION: files, unless there is something better.
_hetsched_value() {
	local kinds='cpu opencl cuda fpga'
	case $2 in
	--kind) _hetsched_offer "$kinds custom" ;;
	--on | --device)
		[[ $1 != *hetsched-ctl || ${COMP_WORDS[1]} != run ]] || kinds=auto
		_hetsched_offer "$kinds $(_hetsched_units "$1")"
		;;
	--unit) _hetsched_offer "$(_hetsched_units "$1")" ;;
	--overrun) _hetsched_offer 'share wait kill' ;;
	--outsiders) _hetsched_offer 'report throttle kill' ;;
	--park-after) _hetsched_offer never ;;
	--by) _hetsched_offer 'user cgroup unit' ;;
	--since | --until) _hetsched_offer 'today yesterday' ;;
	--user) _hetsched_offer "$(compgen -u)" ;;
	--group) _hetsched_offer "$(compgen -g)" ;;
	esac
}

_hetsched() {
	local current=$2 previous=$3 command=("${1/#\~\//$HOME/}") help commands word operands=0
	COMPREPLY=()
	help=$("${command[@]}" --help 2>/dev/null) || return
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}" ''; do
		commands=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z][^ ]*\).*/\1/p' <<<"$help")
		if [[ $word == -- ]]; then
			[[ $previous != -- ]] || _hetsched_offer "$(compgen -c -- "$current")"
			return
		elif [[ -n $word && $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]]; then
			command+=("$word")
			help=$("${command[@]}" --help 2>/dev/null)
		elif [[ -n $word && $word != -* ]]; then
			operands=$((operands + 1))
		fi
	done

	if [[ $previous == --* && $help =~ " $previous "[^\ ] ]]; then
		_hetsched_value "${command[0]}" "$previous"
	elif [[ $current == -* ]]; then
		_hetsched_offer "$(sed -n 's/^  \(-[a-zA-Z], \{0,1\}\)\{0,1\}\(--[a-z-]*\).*/\2/p' <<<"$help")"
	elif [[ -n $commands ]]; then
		_hetsched_offer "$commands"
	else
		case ${command[*]:1}:$operands in
		'unit add':* | 'unit list':* | 'unit scan':*) ;;
		unit\ *:0 | migrate:1) _hetsched_offer "$(_hetsched_units "${command[0]}")" ;;
		park:0 | unpark:0) _hetsched_offer "$(_hetsched_pids "${command[0]}")" ;;
		run:0) _hetsched_offer "$(compgen -c -- "$current")" ;;
		esac
	fi
}

complete -o default -F _hetsched hetsched-ctl hetsched-md5 hetsched-factor hetsched-heat hetsched-clc
