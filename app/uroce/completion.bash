# SPDX-License-Identifier: BSD-3-Clause
# Completion for uroce and uroced. Commands and options are read from --help, so that it follows
# the programs. The variables cur, prev, words and cword are bash-completion's.
# shellcheck shell=bash

_uroce_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# _uroce_options COMMAND...: a line for each long option, with the name of its value if it has one.
# They are in the first column of the help's list; what follows two spaces is prose.
_uroce_options() {
	"$@" --help 2>/dev/null | sed -En 's/^ +(-([^ ]| [^ ])*).*/\1/p' |
		grep -oE -- '--[a-z][a-z0-9-]*( [A-Z]+| [a-z]+(\|[a-z]+)+)?'
	echo --help
}

_uroce_port() {
	local interfaces=(/sys/class/net/*) devices=(/sys/bus/pci/devices/*)

	case $cur in
	udp:* | af_packet:*) _uroce_offer "${interfaces[@]/#*\//${cur%%:*}:}" ;;
	pci:*) _uroce_offer "${devices[@]/#*\//pci:}" ;;
	*) _uroce_offer loop udp: memif: af_packet: pci: vmbus: vdev: ;;
	esac
	[[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
	__ltrim_colon_completions "$cur"
}

# _uroce_argument OPTIONS: completes an option, an option's value, or else a file's name.
_uroce_argument() {
	local option value

	while read -r option value; do
		[[ $option == "$prev" && $value ]] || continue
		case $option:$value in
		--port:SPEC) _uroce_port ;;
		*:FILE | *:OUT | *:PATH) _filedir ;;
		*\|*) _uroce_offer "${value//|/ }" ;;
		esac
		return
	done <<<"$1"
	if [[ $cur == -* ]]; then
		_uroce_offer "$(cut -d ' ' -f 1 <<<"$1" | sort -u)"
	else
		_filedir
	fi
}

# The program after `--` gets its own completion. The options before it may be uroced's.
_uroce_run() {
	local i

	for ((i = 2; i < COMP_CWORD; i++)); do
		if [[ ${COMP_WORDS[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done
	_uroce_argument "$(
		_uroce_options "$1" run
		_uroce_options "${1}d" | grep -vx -e --check -e --version
	)"
}

_uroce() {
	local cur prev words cword program=${1/#\~\//$HOME/}

	_init_completion -n : || return
	if [[ $program == *uroced ]]; then
		_uroce_argument "$(_uroce_options "$program")"
	elif ((cword == 1)); then
		_uroce_offer --help --version \
			"$("$program" --help 2>/dev/null | sed -En '/^Commands:/,/^$/s/^  ([a-z]+).*/\1/p')"
	elif [[ ${words[1]} == run ]]; then
		_uroce_run "$program"
	else
		_uroce_argument "$(_uroce_options "$program" "${words[1]}")"
	fi
}

complete -F _uroce uroce uroced
