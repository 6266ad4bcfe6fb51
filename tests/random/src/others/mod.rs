//! Random sessions of Copilot CLI, Qwen Code and OpenCode. Their calls have no ids that a script can
//! choose, and Copilot's wakes can come a minute late, so they have a script and a truth of their own.

mod choose;
mod play;
mod rows;
mod script;
mod step;
mod truth;

use play::World;

use crate::dice::Dice;

const STEPS: usize = 30;

/// As [`crate::play`].
pub fn play(seed: u64) {
    println!("Seed {seed}. To replay it: scripts/random-sessions --others --seed {seed}");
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
