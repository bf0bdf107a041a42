# shellcheck shell=bash
# Completion for collect and analyze. Options, their values and the views all come from --help.

_candor() {
  local program=$1 current=$2 previous=$3 help words i
  for ((i = 1; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then
      if ((i + 1 == COMP_CWORD)); then mapfile -t COMPREPLY < <(compgen -c -- "$current"); fi
      return
    fi
  done
  help=$("$program" --help 2>/dev/null)
  if [[ $current == -* ]]; then
    words=$(grep -oE '^  (-.,)?--[a-z-]+' <<<"$help" | grep -oE -- '--[a-z-]+')
  elif [[ $previous == --* && $help =~ [\ ,]"$previous"\ ([a-z]+\|[a-z|]+) ]]; then
    words=${BASH_REMATCH[1]//|/ }
  elif ((COMP_CWORD == 1)); then
    words=$(sed -n '/^Views:/,/^Usage:/p' <<<"$help" | grep -oE '(^|  )  [a-z]+  ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$current")
}

complete -o default -F _candor collect analyze
