//! What the benchmarks share.

use crate::sandbox;

/// Returns only inside the sandbox.
pub fn enter(rig: &[&str]) {
    if !sandbox::is_inside() {
        std::process::exit(sandbox::this_program(rig).status().unwrap().code().unwrap_or(1));
    }
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) * percent / 100]
}

/// A figure in kB from one of a process's files under `/proc`, in MiB.
pub fn mib(pid: u32, file: &str, field: &str) -> f64 {
    let text = std::fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap();
    let line = text.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    line.split_whitespace().next().unwrap().parse::<f64>().unwrap() / 1024.
}

pub fn peak_mib(pid: u32) -> f64 {
    mib(pid, "status", "VmHWM:")
}
