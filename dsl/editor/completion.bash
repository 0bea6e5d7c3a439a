# shellcheck shell=bash
# Completion for bash. It learns the commands, their flags and their values from the program's --help.

_wavesmith() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} program=${COMP_WORDS[0]/#\~/$HOME}
  local script='' value='' choices='' given help
  # Bash cuts --flag=value and name=value at the =.
  if [ "$word" = = ]; then
    word=''
    [[ $before == --* ]] || value=OPTION
  elif [ "$before" = = ]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $before == --* ]] || value=OPTION
  fi
  help=$("$program" help "${COMP_WORDS[1]}" 2>/dev/null)
  # A line such as "  --format NAME   of traces: npy (default), segy or su" lists the flag's values.
  [[ $help =~ $'\n  '"$before "([A-Z][^ ]*)([^$'\n']*) ]] && value=${BASH_REMATCH[1]} given=${BASH_REMATCH[2]}
  [[ $value =~ ^(NAME|FORMAT|LIST)$ ]] && choices=$(grep -oE '(\w+, )*\w+ or \w+' <<<"${given/ (default)/}" | tail -1)
  for given in "${COMP_WORDS[@]:2:COMP_CWORD>2?COMP_CWORD-2:0}"; do
    [[ -z $script && -f $given ]] && script=$given
  done

  COMPREPLY=()
  if [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == help ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$("$program" --help | grep -oE '^  \w+') help --help --version" -- "$word")
  elif [ -n "$choices" ]; then
    mapfile -t COMPREPLY < <(compgen -W "$(sed 's/,//g; s/ or / /' <<<"$choices")" -- "$word")
  elif [ "$value" = DIR ]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -d -- "$word")
  elif [[ -n $value && $value != OPTION && $value != FILE ]]; then
    return
  elif [[ -z $value && $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "--help $(grep -oE '^  --[a-z-]+' <<<"$help")" -- "$word")
  elif [[ -z $value && -n $script && $help == *SCRIPT* ]]; then
    # The script is read, never run.
    compopt -o nospace 2>/dev/null
    given=$(grep -oE "option *\( *[\"'][A-Za-z0-9_]+" -- "$script" | sed "s/.*[\"']//; s/\$/=/" | sort -u)
    mapfile -t COMPREPLY < <(compgen -W "$given" -- "$word")
  elif [[ -z $value && $help == *SCRIPT* ]]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -d -- "$word"; compgen -f -X '!*.lua' -- "$word")
  else
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$word")
  fi
}

complete -F _wavesmith wavesmith
