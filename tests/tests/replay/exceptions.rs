//! The list of places where TrueIdle may part from a recording's expectations.

use trueidle_tests::recording::exceptions::{Difference, faults};

const EXCEPTIONS: &str = "# A reason,\n# on two lines.\ncron 1200 no row b1\n";
const NOT_NEEDED: &str = "this exception is not needed: cron 1200 no row b1";

fn judge(exceptions: &str, differences: &[(&str, i64, &str)]) -> Vec<String> {
    let differences = differences
        .iter()
        .map(|(name, at_ms, shown)| (*name, Difference::new(*at_ms, *shown, "a row")));
    faults(differences, exceptions)
}

#[test]
fn an_exception_excuses_its_difference_once() {
    let difference = ("cron", 1200, "no row b1");
    assert_eq!(judge(EXCEPTIONS, &[difference]), [""; 0]);
    assert_eq!(
        judge(EXCEPTIONS, &[difference; 2]),
        ["cron 1200 no row b1\n    expected: a row"]
    );
}

#[test]
fn it_excuses_no_other_recording_step_or_value() {
    for (name, at_ms, shown) in [
        ("cron-2", 1200, "no row b1"),
        ("cron", 1201, "no row b1"),
        ("cron", 1200, "no row b12"),
    ] {
        let fault = format!("{name} {at_ms} {shown}\n    expected: a row");
        assert_eq!(
            judge(EXCEPTIONS, &[(name, at_ms, shown)]),
            [&fault, NOT_NEEDED]
        );
    }
}

#[test]
fn an_exception_that_is_not_needed_or_is_given_twice_fails() {
    assert_eq!(judge(EXCEPTIONS, &[]), [NOT_NEEDED]);
    assert_eq!(
        judge(&[EXCEPTIONS; 2].join("\n"), &[("cron", 1200, "no row b1")]),
        [NOT_NEEDED]
    );
}

#[test]
fn an_exception_without_a_reason_fails() {
    let faults = judge(
        &format!("{EXCEPTIONS}\ncron 9 no row b2\n"),
        &[("cron", 1200, "no row b1")],
    );
    assert_eq!(faults, ["this exception has no reason: cron 9 no row b2"]);
}
