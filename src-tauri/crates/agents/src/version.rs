//! Compares an agent's version with the oldest that can do something.

/// `false` for a version that cannot be read, such as a developer's own build.
pub fn is_older(version: &str, oldest: &str) -> bool {
    match (numbers_of(version), numbers_of(oldest)) {
        (Some([0, 0, 0]), _) => false,
        (Some(version), Some(oldest)) => version < oldest,
        _ => false,
    }
}

/// A suffix, as in `0.29.4-test`, is left out.
fn numbers_of(version: &str) -> Option<[u32; 3]> {
    let mut numbers = version.split(['.', '-', '+']).map(|part| part.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_compared_by_number() {
        for (version, is_too_old) in [
            ("0.162.1", true),
            ("0.99.0-alpha.2", true),
            ("0.163.0", false),
            ("1.0.0", false),
            ("0.0.0", false),
            ("nightly", false),
        ] {
            assert_eq!(is_older(version, "0.163.0"), is_too_old, "{version}");
        }
    }
}
