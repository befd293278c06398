_burstfit_completion() {
    local IFS=$'
'
    COMPREPLY=( $( env COMP_WORDS="${COMP_WORDS[*]}" \
                   COMP_CWORD=$COMP_CWORD \
                   _BURSTFIT_COMPLETE=complete_bash $1 ) )
    return 0
}

complete -o default -F _burstfit_completion burstfit

