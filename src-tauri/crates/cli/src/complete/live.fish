
function __fish_trueidle_live
    set -l typed (commandline -ct)
    set -l words (commandline -opc)
    set -e words[1]
    trueidle complete fish -- $words "$typed" 2>/dev/null
end
complete -c trueidle -n "__fish_seen_subcommand_from stop interrupt ignore output show goto seen reset wait remove" -f -a "(__fish_trueidle_live)"
complete -c trueidle -n "__fish_seen_subcommand_from stop" -l all -x -a "(__fish_trueidle_live)"
complete -c trueidle -n "__fish_seen_subcommand_from show" -l session -x -a "(__fish_trueidle_live)"
