# Completion for qsmd and qsmctl. Every word comes from the program's own --help.

_qsm() {
    local program=$1 word=$2 previous=$3 command="" words="" help i
    for ((i = 1; i < COMP_CWORD; i++)); do
        case ${COMP_WORDS[i]} in
        --socket | --server | --token-file | --ca-file | --cert)
            if [[ ${COMP_WORDS[i + 1]} == = ]]; then ((i += 2)); else ((i += 1)); fi
            while [[ ${COMP_WORDS[i + 1]} == : ]]; do ((i += 2)); done # Bash cuts a URL there.
            ;;
        [a-z]*) [[ $program == *qsmctl && -z $command ]] && command=${COMP_WORDS[i]} ;;
        esac
    done
    help=$("$program" ${command:+"$command"} --help 2>/dev/null)
    if [[ $word == -* ]]; then
        words="--help $(grep -oE -- '--[a-z][a-z-]*' <<<"${help/\[--socket PATH\]/}")"
    elif [[ $program == *qsmctl && -z $command && $previous != --* ]]; then
        words=$(grep -oE '^  [a-z][a-z-]*' <<<"$help")
    elif [[ $previous == "$command" ]]; then
        # Its subcommands: lower-case words of the usage line, and those that lead a line.
        words=$(sed -nE -e "1{s/.*\] $command//; s/--[a-z-]+//g; s/[^a-z-]+/ /gp}" \
            -e "s/^  ($command )?([a-z][a-z-]*)( .*)?\$/\2/p" <<<"$help")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word" | sort -u)
}

complete -o default -F _qsm qsmd qsmctl
