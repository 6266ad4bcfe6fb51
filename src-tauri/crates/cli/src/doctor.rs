//! `doctor`.

use anstyle::AnsiColor;
use trueidle_engine::Places;
use trueidle_engine::doctor::{self, Check, Status};

use crate::exit;
use crate::output::{self, DIM};

pub fn doctor(json: bool, notify: bool) -> anyhow::Result<u8> {
    let checks = doctor::checks(&Places::from_environment()?, notify);
    if json {
        output::json(&serde_json::json!({"type": "doctor", "version": 1, "checks": checks}));
    } else {
        for check in &checks {
            print(check);
        }
    }
    let has_a_fault = checks.iter().any(|check| check.status == Status::Fault);
    Ok(if has_a_fault { exit::FAILED } else { 0 })
}

fn print(check: &Check) {
    let style = match check.status {
        Status::Ok => AnsiColor::Green.on_default(),
        Status::Note => AnsiColor::Yellow.on_default(),
        Status::Fault => AnsiColor::Red.on_default().bold(),
    };
    let word = check.status.word();
    output::line(&format!(
        "{style}{word:<5}{style:#}  {:<13}  {}",
        check.name, check.found
    ));
    if let Some(remedy) = &check.remedy {
        output::line(&format!("{:22}{DIM}{remedy}{DIM:#}", ""));
    }
}
