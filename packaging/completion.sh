# shellcheck shell=bash
# bash completion for stallmap. The words come from the program's own help, and all else completes as a file name.

_stallmap() {
  local current=$2 previous=$3 words
  if ((COMP_CWORD == 1)); then
    words="--help --version $("$1" --help 2>/dev/null | sed -nE 's/^  ([a-z]+) .*/\1/p')"
  else
    local help
    help=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null)
    if [[ $current == -* ]]; then
      words=$(sed -nE 's/^  (-. \[ )?(--[a-z0-9.-]+).*/\2/p' <<<"$help")
    elif [[ $previous == collective ]]; then
      words=$(sed -nE 's/^ *OP is one of //p' <<<"$help" | tr -d ,)
    elif [[ $previous == import ]]; then
      words="trace flight-recorder nccl-tests pairs"
    elif [[ $previous =~ ^--[a-z-]+$ ]]; then
      words=$(sed -nE "s/^  (-. \[ )?$previous( \])? ([a-z0-9.]+(\|[a-z0-9.]+)+).*/\3/p" <<<"$help" | tr '|' ' ')
    fi
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}
complete -o default -F _stallmap stallmap
