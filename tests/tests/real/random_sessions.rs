//! A few seeds, chosen so that between them they take many kinds of step with each agent.

use trueidle_tests::sandboxed;

#[sandboxed]
fn seed_170002765() {
    trueidle_random::play(170002765);
}

#[sandboxed]
fn seed_929863857() {
    trueidle_random::play(929863857);
}

#[sandboxed]
fn seed_876548930() {
    trueidle_random::play(876548930);
}

#[sandboxed]
fn seed_553758646() {
    trueidle_random::play(553758646);
}

#[sandboxed]
fn seed_1_of_the_other_agents() {
    trueidle_random::others::play(1);
}
