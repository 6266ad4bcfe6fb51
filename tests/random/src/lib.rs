//! Random sessions of the real agents, with TrueIdle judged from outside.
//!
//! A seed decides every `step`: `choose` draws one that is possible, `play` carries it out and
//! brings the `truth` up to date, and `check` then holds TrueIdle to that truth. The truth comes
//! from what the `script`ed model was asked and from the process table. TrueIdle is only ever run
//! as a program.
//!
//! A task runs, and a reply is withheld, until a step says otherwise, so
//! a seed gives the same steps on any machine.

#![cfg(target_os = "linux")]

mod accident;
mod check;
mod choose;
mod clock;
mod dice;
mod job;
pub mod others;
mod play;
mod product;
mod records;
mod referee;
pub mod runner;
mod script;
mod step;
mod tally;
mod terminal;
mod truth;

use dice::Dice;
use play::World;

/// The steps of one seed. A longer session would find no more, and take longer to replay.
const STEPS: usize = 40;

/// Plays a seed, printing each step before it is taken. It panics at the first thing that is wrong,
/// and must be alone in a sandbox.
pub fn play(seed: u64) {
    println!("Seed {seed}. To replay it: scripts/random-sessions --seed {seed}");
    let mut dice = Dice::new(seed);
    let setup = choose::setup(&mut dice);
    println!("{setup:?}");
    let mut world = World::new(setup);
    for number in 1..=STEPS {
        let step = choose::step(&mut dice, &world.truth);
        println!("{number:>3}. {step}");
        world.take(&step);
    }
    world.end_watch();
}
