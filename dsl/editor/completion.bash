_wavesmith() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} script='' given
  local commands flags='' value='' choices='' takes_script=false
  # Bash cuts --flag=value and name=value at the =.
  if [ "$word" = = ]; then
    word=''
    [[ $before == --* ]] || value=OPTION
  elif [ "$before" = = ]; then
    before=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $before == --* ]] || value=OPTION
  fi
  _wavesmith_look_up "${COMP_WORDS[1]}" "$before"
  for given in "${COMP_WORDS[@]:2:COMP_CWORD>2?COMP_CWORD-2:0}"; do
    [[ -z $script && -f $given ]] && script=$given
  done

  COMPREPLY=()
  if [[ $COMP_CWORD == 1 || ${COMP_WORDS[1]} == help ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$commands --help --version" -- "$word")
  elif [ -n "$choices" ]; then
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
  elif [ "$value" = DIR ]; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -d -- "$word")
  elif [[ -n $value && $value != OPTION && $value != FILE ]]; then
    return
  elif [[ -z $value && $word == -* ]]; then
    mapfile -t COMPREPLY < <(compgen -W "$flags" -- "$word")
  elif [[ -z $value && -n $script ]] && $takes_script; then
    # The script is read, never run.
    compopt -o nospace 2>/dev/null
    given=$(grep -oE "option *\( *[\"'][A-Za-z0-9_]+" -- "$script" | sed "s/.*[\"']//; s/\$/=/" | sort -u)
    mapfile -t COMPREPLY < <(compgen -W "$given" -- "$word")
  elif [ -z "$value" ] && $takes_script; then
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -d -- "$word"; compgen -f -X '!*.lua' -- "$word")
  else
    compopt -o filenames 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -f -- "$word")
  fi
}

complete -F _wavesmith wavesmith
