# Bash completion for cubelet. Commands and options come from the program's own help.

_cubelet() {
  local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} word=${COMP_WORDS[COMP_CWORD]} choices=
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    choices="--help --version $("$program" --help | sed -n 's/^  \([a-z-]*\)  *[A-Z].*/\1/p')"
  else
    case ${COMP_WORDS[COMP_CWORD - 1]} in
      --coarse) choices='2 4 8' ;;
      --device) choices='auto cpu cuda' ;;
      --zeros) choices='keep loose' ;;
      --access) choices='boxes maps series' ;;
      --include) choices='all netcdf3 tiff mrc nifti segy fits' ;;
      --shard) choices=auto ;;
      --type) choices=$(echo {,u}int{8,16,32,64} float{16,32,64} complex{64,128}) ;;
      *)
        [[ $word == -* ]] || return 0 # file names
        choices=$("$program" "$command" --help 2>/dev/null |
          sed -n 's/^  \(-., \|    \)\(--[a-z-]*\).*/\2/p')
        ;;
    esac
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _cubelet cubelet
