//! One list of scenarios, run against every agent in a terminal and in an editor, with no setting
//! changed. Only OpenCode has its plugin.

pub mod agents;
mod limits;
mod list;
pub mod seat;

use agents::Agent::{self, Claude, Codex, Copilot, OpenCode, Qwen};
use list::Scenario;
use seat::Place::{self, Editor, Terminal};
use seat::Seat;
use trueidle_tests::{sandbox, sandboxed};

/// The scenarios follow each other in one session, since an agent takes long to start.
fn run(agent: Agent, place: Place, asks: bool) {
    let mut seat = Seat::open(agent, place, asks);
    for scenario in Scenario::ALL
        .into_iter()
        .filter(|scenario| scenario.is_a_dialog() == asks)
    {
        match limits::reason_against(agent, place, scenario) {
            Some(reason) => println!("{}: not possible. {reason}", scenario.name()),
            None => {
                println!("{}", scenario.name());
                scenario.play(&mut seat);
                if limits::records_every_token(agent, scenario) {
                    seat.has_counted_every_token();
                }
            }
        }
    }
}

macro_rules! tests {
    ($($module:ident: $agent:ident),*) => {$(
        mod $module {
            use super::*;

            #[sandboxed]
            fn works_in_a_terminal() {
                run($agent, Terminal, false);
            }

            #[sandboxed]
            fn works_in_its_oldest_version() {
                sandbox::use_oldest_agents();
                run($agent, Terminal, false);
            }

            #[sandboxed]
            fn works_in_an_editor() {
                run($agent, Editor, false);
            }

            #[sandboxed]
            fn asks_in_a_terminal() {
                run($agent, Terminal, true);
            }

            #[sandboxed]
            fn asks_in_an_editor() {
                run($agent, Editor, true);
            }
        }
    )*};
}

tests!(claude_code: Claude, codex: Codex, copilot: Copilot, qwen: Qwen, opencode: OpenCode);
