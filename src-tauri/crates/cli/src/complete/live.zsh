_trueidle() {
    local offer
    local -a names lines
    for offer in ${(f)"$(${~words[1]} complete zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"}; do
        names+=("${offer%%$'\t'*}")
        lines+=("${offer/$'\t'/  -- }")
    done
    compadd -M 'm:{[:lower:][:upper:]}={[:upper:][:lower:]}' -l -d lines -a names || _trueidle_fixed "$@"
}
